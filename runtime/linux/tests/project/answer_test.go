package project

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

func TestRunsEmulated(t *testing.T) {
	if _, err := os.Stat("answer_test.go"); err != nil || runtime.GOARCH != "riscv64" {
		t.Fatal(err, runtime.GOARCH)
	}
	if output, err := exec.Command(os.Args[0], "-test.list=.").Output(); string(output) != "TestRunsEmulated\n" {
		t.Fatal(string(output), err)
	}
}
