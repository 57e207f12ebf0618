package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
)

// startProfile records where the process spends its time, if a folder is named.
// The function that it gives ends that, and adds what memory is in use.
func startProfile(folder, role string) (stop func() error, err error) {
	if folder == "" {
		return func() error { return nil }, nil
	}
	name := filepath.Join(folder, fmt.Sprintf("%s-%d", role, os.Getpid()))
	cpu, err := os.Create(name + ".cpu.pprof")
	if err == nil {
		err = pprof.StartCPUProfile(cpu)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; set WILCO_PROFILE to a folder that you can write", err)
	}
	return func() error {
		pprof.StopCPUProfile()
		heap, err := os.Create(name + ".heap.pprof")
		if err == nil {
			err = errors.Join(pprof.WriteHeapProfile(heap), heap.Close())
		}
		return errors.Join(err, cpu.Close())
	}, nil
}
