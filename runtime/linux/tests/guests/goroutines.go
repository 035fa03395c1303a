// Deep recursion, many goroutines, garbage collection, preemption of a spinning loop, and a recovered fault.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
)

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func (t *tree) size() int {
	if t == nil {
		return 0
	}
	return 1 + t.left.size() + t.right.size()
}

func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + depth%7
}

func leftOf(t *tree) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	return fmt.Sprint(t.left.size())
}

func main() {
	depth, _ := strconv.Atoi(os.Args[1])
	var group sync.WaitGroup
	sizes := make(chan int, 200)
	for i := 0; i < cap(sizes); i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			sizes <- grow(depth).size()
		}()
	}
	group.Wait()
	close(sizes)
	total := 0
	for size := range sizes {
		total += size
	}
	fmt.Println(total, descend(100000))
	fmt.Println(leftOf(nil))

	// A collection stops every goroutine, and only a signal can stop this one.
	spinning := make(chan bool)
	go func() {
		spinning <- true
		for {
		}
	}()
	<-spinning
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println("collected:", stats.NumGC > 0)
}
