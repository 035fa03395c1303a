// A stock Rust program: threads, a channel, a sleep, the environment, a hash map, and with an argument a panic.
use std::collections::HashMap;
use std::sync::mpsc;
use std::{env, io, thread, time::Duration};

fn main() {
    let (sender, receiver) = mpsc::sync_channel(2);
    for id in 0..4u64 {
        let sender = sender.clone();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(id));
            (0..200).for_each(|n| sender.send((id, n * id)).unwrap());
        });
    }
    drop(sender);
    let mut sums = HashMap::new();
    for (id, n) in receiver {
        *sums.entry(id).or_insert(0) += n;
    }
    println!("{} sums, the last {}", sums.len(), sums[&3]);
    println!("{:?}, {} lines", env::var("GREETING"), io::stdin().lines().count());
    println!("joined: {}", thread::spawn(|| panic!("in a thread")).join().is_ok());
    assert!(env::args().len() == 1, "an argument");
}
