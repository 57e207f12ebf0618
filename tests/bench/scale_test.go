package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// A job is timed at a size and at ten times that, in one process and in a fleet.
type job struct {
	name  string
	usual int
	// prepare makes what both shapes need, and gives its part of wilco.yaml.
	prepare func(b *testing.B, size int) string
	// measure gives the milliseconds of each part.
	measure func(r rig, w *wilco, size int) []float64
	parts   []string
}

var jobs = []job{
	{"earlier steps", 100, noConfig, rig.resume, []string{"Press to command start", "Resume on a cold worker"}},
	{"files", 5000, repository, rig.search, []string{"First checkout", "Edit and checkpoint", "Grep", "Glob"}},
	{"rules", 1000, manyRules, rig.gatedStep, []string{"Gated step"}},
	{"skills", 1000, manySkills, rig.startUp, []string{"Start-up", "Reply"}},
	{"skills", 0, noConfig, rig.startUp, []string{"Start-up", "Reply"}},
}

func BenchmarkScale(b *testing.B) {
	m, table := startModel(b), tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nWork\tUsual size\tWilco\tAt ten times\tFleet\tAt ten times")
	for _, j := range jobs {
		compare(b, table, j.name, j.usual, j.parts, func(b *testing.B, size int) (times [2][]float64) {
			config := j.prepare(b, size)
			for shape, fleet := range []bool{false, true} {
				w := startWilco(b, m, fleet, config)
				times[shape] = j.measure(rig{b, m}, w, size)
				for _, p := range w.processes {
					p.Terminate()
				}
			}
			return times
		})
	}
	compare(b, table, "sessions", 10_000, consoleParts, func(b *testing.B, size int) [2][]float64 {
		return [2][]float64{timeConsole(b, false, size), timeConsole(b, true, size)}
	})
}

// compare adds a row for each part, whose times measure gives by shape.
func compare(b *testing.B, table io.Writer, name string, usual int, parts []string, measure func(b *testing.B, size int) [2][]float64) {
	b.Run(fmt.Sprint(usual, " ", name), func(b *testing.B) {
		small, large := measure(b, usual), measure(b, 10*usual)
		for part, work := range parts {
			fmt.Fprintf(table, "%s\t%d %s", work, usual, name)
			for shape := range small {
				fmt.Fprintf(table, "\t%.4g ms\t%.1fx", small[shape][part], large[shape][part]/small[shape][part])
			}
			fmt.Fprintln(table)
		}
		b.ReportMetric(0, "ns/op")
	})
}

func noConfig(*testing.B, int) string { return "permissions: {ask: ['Bash(date *)']}\n" }

func write(b *testing.B, path, text string) {
	must(b, os.MkdirAll(filepath.Dir(path), 0o755))
	must(b, os.WriteFile(path, []byte(text), 0o644))
}

func repository(b *testing.B, files int) string {
	dir := b.TempDir()
	for i := range files {
		write(b, filepath.Join(dir, fmt.Sprintf("p%d/q%d/f%d.go", i/1000, i/50, i)), strings.Repeat(fmt.Sprintf("func F%d() {}\n", i), 60))
	}
	git := exec.Command("sh", "-c", "git init -q -b main && git add . && git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm all && git repack -adq")
	git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	must(b, git.Run())
	return fmt.Sprintf("workspace: %q\n", dir)
}

func manyRules(_ *testing.B, count int) string {
	var config strings.Builder
	config.WriteString("permissions:\n")
	for _, list := range []string{"allow", "deny"} {
		fmt.Fprintf(&config, "  %s:\n", list)
		for i := range count / 4 {
			fmt.Fprintf(&config, "    - Bash(%s%d run *)\n    - Edit(%[1]s%[2]d/**)\n", list, i)
		}
	}
	return config.String()
}

func manySkills(b *testing.B, count int) string {
	dir := filepath.Join(b.TempDir(), ".claude")
	for i := range count {
		text := fmt.Sprintf("---\nname: skill-%d\ndescription: Does job number %[1]d, when someone asks for it.\n---\n%s", i, strings.Repeat("Do the next step.\n", 200))
		write(b, filepath.Join(dir, "skills", fmt.Sprint("skill-", i), "SKILL.md"), text)
	}
	return fmt.Sprintf("catalog: [%q]\n", dir)
}

func (w *wilco) restartWorker() (ms float64) {
	worker := w.processes[len(w.processes)-1]
	worker.Terminate()
	began := time.Now()
	worker.Restart()
	took := time.Since(began)
	if len(w.processes) == 1 {
		w.awaitSockets()
	}
	return took.Seconds() * 1000
}

func (r rig) startUp(w *wilco, _ int) []float64 {
	started := median([]float64{w.restartWorker(), w.restartWorker(), w.restartWorker()})
	return []float64{started, r.reply(w)}
}

func (r rig) gatedStep(w *wilco, _ int) []float64 { return []float64{r.echoStep(w)} }

func (r rig) search(w *wilco, _ int) []float64 {
	const times = 5
	s, began := w.open(), time.Now()
	r.steps(s) // the workspace is made before the first request
	figures := []float64{ms(time.Since(began))}
	var calls []call
	for i := range times + 1 {
		calls = append(calls,
			call{"Write", fmt.Sprintf(`{"file_path":"new%d.go","content":"package p\n"}`, i)},
			call{"Grep", fmt.Sprintf(`{"pattern":"F%d77\\("}`, i+1)},
			call{"Glob", fmt.Sprintf(`{"pattern":"**/f%d77.go"}`, i+1)})
	}
	steps := r.steps(s, calls...)
	for part := range 3 {
		var samples []float64
		for i := range times {
			samples = append(samples, steps[3*(i+1)+part])
		}
		figures = append(figures, median(samples))
	}
	return figures
}

var approveButton = regexp.MustCompile(`"text":"Approve"[^}]*},"action_id":"([^"]+)","value":"([^"]+)"`)

// resume times an approval and a cold start in a session with a long log.
func (r rig) resume(w *wilco, steps int) []float64 {
	t := w.open().(*thread)
	r.steps(t, repeat(steps, func(i int) call { return w.shell(fmt.Sprint("echo ", i), i) })...)
	var presses, resumes []float64
	for i := range 5 {
		p := r.model.newPlay(w.shell("date +%s%N >started", i))
		must(r.b, t.mention(p.cue))
		card, err := t.next()
		must(r.b, err)
		time.Sleep(50 * time.Millisecond) // until it has parked, as it will have for any person
		button, pressed := approveButton.FindStringSubmatch(card.blocks), time.Now()
		if button == nil {
			r.b.Fatalf("no button in %s", card.blocks)
		}
		must(r.b, t.send("interactive", fmt.Sprintf(`{"type":"block_actions","team":{"id":"T01"},"user":{"id":"U01","team_id":"T01"},"channel":{"id":"C01"},"trigger_id":"t%d",`+
			`"container":{"channel_id":"C01","message_ts":%q,"thread_ts":%q},"message":{"ts":%[2]q,"thread_ts":%[3]q},"actions":[{"type":"button","block_id":"b","action_id":%q,"value":%q,"action_ts":%q}]}`,
			i, card.ts, t.ts, button[1], button[2], t.timestamp())))
		_, err = t.next()
		must(r.b, err)
		text, _ := w.processes[len(w.processes)-1].WorkspaceFile("started")
		var nanos int64
		_, err = fmt.Sscan(text, &nanos)
		must(r.b, err)
		presses = append(presses, ms(time.Unix(0, nanos).Sub(pressed)))
	}
	for range 3 {
		w.restartWorker()
		began := time.Now()
		answered, err := t.turn(r.model.newPlay())
		must(r.b, err)
		resumes = append(resumes, ms(answered.Sub(began)))
	}
	return []float64{median(presses), median(resumes)}
}
