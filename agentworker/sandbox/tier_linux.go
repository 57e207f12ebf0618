package sandbox

import (
	"cmp"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
)

// nobody is who root appears to be in a user namespace, so that tar, npm and
// their like do not attempt what only root may do.
const nobody = 65534

func landlockABI() int { return supervisor.LandlockABI() }

// tiers lists what is worth trying, strongest first.
func tiers(landlock int) []supervisor.Tier {
	if landlock == 0 {
		return []supervisor.Tier{supervisor.Namespaced, supervisor.Unconfined}
	}
	return []supervisor.Tier{supervisor.Namespaced, supervisor.Filtered, supervisor.Unconfined}
}

func guarantees(spec supervisor.Spec) []string {
	given := []string{"commands' memory and processes are limited"}
	if spec.Tier == supervisor.Unconfined {
		return given
	}
	given = append(given, "commands cannot read Wilco's data or secrets", "commands reach the network only through the proxy")
	if spec.Tier == supervisor.Namespaced || spec.Landlock >= supervisor.LandlockTruncate {
		given = append(given, "commands change only their workspace, home and temp folder")
	}
	if spec.Tier == supervisor.Namespaced || spec.Landlock >= supervisor.LandlockSignals {
		given = append(given, "commands cannot signal Wilco or outlive a stop")
	}
	return given
}

func gaps(spec supervisor.Spec) (gaps []string) {
	switch spec.Tier {
	case supervisor.Unconfined:
		return unconfined("this host allows neither user namespaces nor Landlock with seccomp")
	case supervisor.Filtered:
		if spec.Landlock < supervisor.LandlockTruncate {
			gaps = append(gaps, "A command can empty files outside its workspace, because this host refuses user namespaces and its kernel is older than Linux 6.2.")
		}
		if spec.Landlock < supervisor.LandlockSignals {
			gaps = append(gaps, "A command can signal Wilco's processes and so outlive a stop, because this host refuses user namespaces and its kernel is older than Linux 6.12.")
		}
	}
	return gaps
}

// executable stays this very program even if an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

func processAttributes(tier supervisor.Tier) *syscall.SysProcAttr {
	// In its own session the supervisor keeps running when the worker's group is stopped or killed.
	attr := &syscall.SysProcAttr{Setsid: true}
	if tier == supervisor.Namespaced {
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: cmp.Or(os.Geteuid(), nobody), HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: cmp.Or(os.Getegid(), nobody), HostID: os.Getegid(), Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	return attr
}
