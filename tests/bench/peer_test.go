// Package bench times the built binary. `make bench` runs it, and docs/performance.md has the method.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	rounds      = 5 // in which the agents take turns
	timedSteps  = 20
	sideBySide  = 32
	largeReads  = 10 // of 40 KB each
	waitingMost = 1000
)

// A row is one kind of work. Its measure is called once in each round, if it repeats.
type row struct {
	name, unit string
	measure    func(r rig, a agent) float64
	repeats    bool
	target     float64 // a ratio to pi; or for memory, MiB
}

var rows = []row{
	{"Idle memory", "MiB", rig.idleMemory, false, 55},
	{"Message in to 200-word reply out", "ms", rig.reply, true, 2},
	{"Step that reads a 4 KB file", "ms", rig.readStep, true, 3.5},
	{"The same with 400 KB of history", "ms", rig.readStepWithHistory, true, 3.2},
	{"Step that runs echo hi", "ms", rig.echoStep, true, 3.1},
	{"Turns a second, 32 sessions", "/s", rig.throughput, false, 2},
	{"Memory per session waiting on the model", "MiB", rig.waitingMemory, false, 0.13},
}

type rig struct {
	b     *testing.B
	model *model
}

func BenchmarkAgainstPi(b *testing.B) {
	r, folder := rig{b, startModel(b)}, filesToRead(b)
	config := fmt.Sprintf("workspace: %q\n", folder)
	peer := findPi(b, r.model, folder)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	if peer == nil {
		fmt.Fprintln(table, "\nWork\tWilco\tFleet\t(pi is not installed)")
	} else {
		fmt.Fprintf(table, "\nWork\tWilco\tFleet\tpi %s\tWilco against pi\tTarget\t\n", peer.version())
	}
	for _, row := range rows {
		b.Run(strings.ReplaceAll(row.name, " ", "-"), func(b *testing.B) {
			r := rig{b, r.model}
			agents := []agent{startWilco(b, r.model, false, config), startWilco(b, r.model, true, config)}
			if peer != nil {
				agents = append(agents, peer)
			}
			samples := make([][]float64, len(agents))
			for round := 0; round == 0 || row.repeats && round < rounds; round++ {
				for i, a := range agents {
					samples[i] = append(samples[i], row.measure(r, a))
					a.close()
				}
			}
			fmt.Fprint(table, row.name)
			for _, figures := range samples {
				fmt.Fprintf(table, "\t%.3g %s", median(figures), row.unit)
			}
			if peer != nil {
				fmt.Fprint(table, row.verdict(median(samples[0]), median(samples[2])))
			}
			fmt.Fprintln(table)
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (r row) verdict(own, peer float64) string {
	ratio := peer / own
	if r.unit == "/s" {
		ratio = own / peer
	}
	target, met := fmt.Sprintf("%gx", r.target), ratio >= r.target
	if r.unit == "MiB" {
		target, met = fmt.Sprintf("%g MiB", r.target), own <= r.target
	}
	return fmt.Sprintf("\t%.2fx\t%s\t%s", ratio, target, map[bool]string{true: "met", false: "MISSED"}[met])
}

func filesToRead(b *testing.B) string {
	folder := b.TempDir()
	add := func(name string, lines int) {
		var text strings.Builder
		for i := range lines { // of 64 bytes
			fmt.Fprintf(&text, "%-63s\n", fmt.Sprintf("\tif err := check(%q, %d); err != nil { return err }", name, i))
		}
		write(b, filepath.Join(folder, name), text.String())
	}
	for i := range timedSteps {
		add(fmt.Sprint("small", i), 64)
		add(fmt.Sprint("large", i), 640)
	}
	return folder
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// steps plays a turn, and gives each step's time.
func (r rig) steps(s session, calls ...call) (times []float64) {
	p := r.model.newPlay(calls...)
	_, err := s.turn(p)
	must(r.b, err)
	for _, step := range p.steps(r.b) {
		times = append(times, ms(step))
	}
	return times
}

func repeat(n int, each func(i int) call) (calls []call) {
	for i := range n {
		calls = append(calls, each(i))
	}
	return calls
}

func smallReads(a agent) []call {
	return repeat(timedSteps, func(i int) call { return a.read(fmt.Sprint("small", i)) })
}

// warm gives a session that has had enough turns for a JIT compiler to settle.
func (r rig) warm(a agent) session {
	s := a.open()
	for range 20 {
		r.steps(s)
	}
	return s
}

func (r rig) reply(a agent) float64 {
	s := r.warm(a)
	var times []float64
	for range 30 {
		time.Sleep(10 * time.Millisecond) // people do not type while the last turn is being tidied away
		began := time.Now()
		answered, err := s.turn(r.model.newPlay())
		must(r.b, err)
		times = append(times, ms(answered.Sub(began)))
	}
	return median(times)
}

func (r rig) readStep(a agent) float64 { return median(r.steps(r.warm(a), smallReads(a)...)) }

func (r rig) readStepWithHistory(a agent) float64 {
	s := r.warm(a)
	r.steps(s, repeat(largeReads, func(i int) call { return a.read(fmt.Sprint("large", i)) })...)
	return median(r.steps(s, smallReads(a)...))
}

func (r rig) echoStep(a agent) float64 {
	return median(r.steps(r.warm(a), repeat(2*timedSteps, func(i int) call { return a.shell("echo hi", i) })...))
}

func (r rig) throughput(a agent) float64 {
	const turns = 40
	sessions := make([]session, sideBySide)
	for i := range sessions {
		sessions[i] = r.warm(a)
	}
	var group errgroup.Group
	began := time.Now()
	for _, s := range sessions {
		group.Go(func() (err error) {
			for i := 0; i < turns && err == nil; i++ {
				_, err = s.turn(r.model.newPlay())
			}
			return err
		})
	}
	must(r.b, group.Wait())
	return sideBySide * turns / time.Since(began).Seconds()
}

func (r rig) idleMemory(a agent) float64 {
	r.steps(a.open())
	time.Sleep(3 * time.Second) // it is idle time that is measured
	return a.memory(resident)
}

func (r rig) waitingMemory(a agent) float64 {
	count := waitingMost
	if _, onePerProcess := a.(*pi); onePerProcess {
		count = 8
	}
	r.steps(a.open())
	before, hold := a.memory(proportional), make(chan struct{})
	var held sync.WaitGroup
	var group errgroup.Group
	for range count {
		s, p := a.open(), r.model.newPlay()
		p.hold, p.held = hold, &held
		held.Add(1)
		group.Go(func() error { _, err := s.turn(p); return err })
		held.Wait()
	}
	time.Sleep(2 * time.Second) // until each has shown its progress
	after := a.memory(proportional)
	close(hold)
	must(r.b, group.Wait())
	return (after - before) / float64(count)
}
