package browser

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/wilco/wilco/agentworker/resident"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/internal/folder"
)

const folderPrefix = "browser-"

// Program finds a Chromium that can run in this worker's sandbox.
func (s *Service) Program() (string, error) { return findProgram(s.Path, s.Sandbox.HasUnixSockets()) }

const needsShell = "the full Chromium needs a Unix socket, which the sandbox cannot allow on this worker, as it has neither user namespaces nor Landlock ABI 9; " +
	"use the headless shell (on Debian: apt install chromium-headless-shell)"

// findProgram prefers the headless shell, which is lighter and needs no Unix socket.
func findProgram(configured string, unixSockets bool) (string, error) {
	names := []string{"chromium-headless-shell", "chrome-headless-shell"}
	if configured != "" {
		names = []string{configured}
	} else if unixSockets {
		names = append(names, "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	switch {
	case configured != "":
		return "", fmt.Errorf("browser.path in wilco.yaml names %s, which is not a program on this worker; correct it, or leave it out to search PATH", configured)
	case !unixSockets:
		return "", errors.New("this worker has no chromium-headless-shell on its PATH, and " + needsShell)
	}
	return "", errors.New("this worker has no Chromium on its PATH; install it (on Debian: apt install chromium-headless-shell), or set browser.path in wilco.yaml")
}

func flags(home string, confined bool) []string {
	list := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + home, "--no-startup-window", "--no-first-run",
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-extensions", "--disable-breakpad", "--mute-audio",
		"--password-store=basic", "--use-mock-keychain", "--disable-sync", "--disable-default-apps",
		"--disable-background-networking", "--disable-component-update", "--disable-quic",
		"--disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,BackForwardCache,HttpsUpgrades,SpareRendererForSitePerProcess," +
			"WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI",
		"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
		// Only the contexts that hold pages are given the proxy, so Chromium's own calls home go nowhere.
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
	}
	// Chromium's own sandbox needs a user namespace or a setuid helper, which ours refuses, and never runs as root.
	if confined || os.Geteuid() == 0 {
		list = append(list, "--no-sandbox", "--no-zygote")
	}
	return list
}

// launch starts Chromium in a sandbox that shares nothing with the workspace but its loopback.
func (b *browser) launch(site *resident.Site) (chromedp.Transport, error) {
	program, err := b.service.Program()
	if err != nil {
		return nil, err
	}
	root, dirs, err := makeFolders(filepath.Dir(site.Dirs.Temp))
	if err != nil {
		return nil, fmt.Errorf("making the browser's home: %w", err)
	}
	confined := b.service.Sandbox.Confines()
	command := sandbox.Command{
		Script: `echo "$HTTP_PROXY"; ` + sandbox.Exec(program, flags(dirs.Home, confined)...) + " 3<&0 4>&1 </dev/null >&2",
		Output: &b.complaints, AllowHost: b.passesProxy, Beside: site.Dirs.Workspace,
		Env: map[string]string{"TMPDIR": "."}, // where it puts a socket, whose path must be short
	}
	if installed, err := filepath.EvalSymlinks(program); err == nil && !strings.HasPrefix(installed, "/usr/") {
		command.Read = []string{filepath.Dir(installed)}
	}
	process, err := site.Start(dirs, command)
	if err != nil {
		return nil, errors.Join(err, folder.Remove(root))
	}
	b.release = func() {
		_ = process.Close()
		_ = folder.Remove(root)
	}
	output := bufio.NewReader(process.Stdout)
	proxy, err := output.ReadString('\n')
	if err != nil {
		_, cause := process.Wait()
		return nil, errors.Join(errors.New("the sandbox did not start"), cause)
	}
	// Where localhost would be the host's own, it is left to the proxy to refuse.
	if b.proxy, b.bypass = strings.TrimSpace(proxy), "<-loopback>"; confined {
		b.bypass += ";localhost;127.0.0.1;[::1]"
	}
	return chromedp.NewPipeConn(io.NopCloser(&boundedMessages{from: output}), process.Stdin), nil
}

// makeFolders also clears what a crash has left.
func makeFolders(parent string) (root string, dirs sandbox.Dirs, err error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), folderPrefix) {
			_ = folder.Remove(filepath.Join(parent, entry.Name()))
		}
	}
	if root, err = os.MkdirTemp(parent, folderPrefix); err != nil {
		return "", dirs, err
	}
	dirs = sandbox.Dirs{Workspace: filepath.Join(root, "work"), Home: filepath.Join(root, "home"), Temp: filepath.Join(root, "tmp")}
	return root, dirs, errors.Join(os.Mkdir(dirs.Workspace, 0o700), os.Mkdir(dirs.Home, 0o700), os.Mkdir(dirs.Temp, 0o700))
}

// boundedMessages fails once a message, which a NUL ends, passes maxMessage.
type boundedMessages struct {
	from io.Reader
	size int
}

func (m *boundedMessages) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	if end := bytes.LastIndexByte(p[:n], 0); end >= 0 {
		m.size = n - end
	} else if m.size += n; m.size > maxMessage {
		return 0, errors.New("a message from the browser is too large")
	}
	return n, err
}
