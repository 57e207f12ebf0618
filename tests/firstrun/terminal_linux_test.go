package firstrun

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/tests/fakediscord"
	"github.com/wilco/wilco/tests/harness"
)

func TestATerminalHidesTokensAndAsksAgain(t *testing.T) {
	t.Parallel()
	discord := fakediscord.Start(t, fakediscord.Options{})
	cmd := exec.Command(harness.Binary(t), "init")
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(t, err)
	screen := os.NewFile(uintptr(master), "screen")
	defer screen.Close()
	must(t, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(master, unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer terminal.Close()

	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "DISCORD_API_URL=" + discord.URL()}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(t, cmd.Start())
	defer func() { _ = cmd.Process.Kill() }()
	must(t, screen.SetReadDeadline(time.Now().Add(2*time.Minute)))

	var shown string
	for _, step := range [][2]string{
		{"[slack]: ", "discord\n"},
		{"[Enter skips]: ", "123456789012345678\n"}, {"Application ID", ""},
		{"[Enter skips]: ", "mistyped.bot.token\n"}, {"Discord refused", ""},
		{"[Enter skips]: ", fakediscord.BotToken + "\n"},
		{"[anthropic]: ", "\n"},
		{"[Enter skips]: ", "\x03"}, {"interrupted", ""},
	} {
		for from, next := len(shown), make([]byte, 1); !strings.HasSuffix(shown[from:], step[0]); shown += string(next) {
			if _, err := screen.Read(next); err != nil {
				t.Fatalf("waiting for %q: %v\n%s", step[0], err, shown)
			}
		}
		_, err := screen.WriteString(step[1])
		must(t, err)
	}
	if cmd.Wait() == nil || strings.Contains(shown, ".bot.token") || !strings.Contains(shown, "[slack]: discord") {
		t.Errorf("it ended with %v, having shown:\n%s", cmd.ProcessState, shown)
	}
	if state, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err != nil || state.Lflag&unix.ECHO == 0 {
		t.Errorf("typing stays hidden: %v", err)
	}
	if saved := files(t, cmd.Dir)[".env"]; saved != "DISCORD_BOT_TOKEN="+fakediscord.BotToken+"\n" {
		t.Errorf(".env holds %q", saved)
	}
}
