// The C++ library's threads: a queue between producers and a consumer, and an exception that crosses a
// future.
#include <condition_variable>
#include <future>
#include <iostream>
#include <queue>
#include <thread>
#include <vector>

int main()
{
    constexpr int producers = 4, each = 500;
    std::mutex mutex;
    std::condition_variable filled;
    std::queue<int> queue;
    std::vector<std::thread> threads;
    threads.reserve(producers);
    for (int id = 0; id < producers; id++)
        threads.emplace_back([&, id] {
            std::this_thread::sleep_for(std::chrono::milliseconds(id));
            for (int i = 0; i < each; i++) {
                const std::scoped_lock lock(mutex);
                queue.push(id * i);
                filled.notify_one();
            }
        });

    long sum = 0;
    for (int i = 0; i < producers * each; i++) {
        std::unique_lock lock(mutex);
        filled.wait(lock, [&] { return !queue.empty(); });
        sum += queue.front();
        queue.pop();
    }
    for (auto &thread : threads) thread.join();
    std::cout << "sum " << sum << '\n';

    try {
        std::async(std::launch::async, [] { throw std::runtime_error("from another thread"); }).get();
    } catch (const std::exception &error) {
        std::cout << "caught " << error.what() << '\n';
    }
    return 4;
}
