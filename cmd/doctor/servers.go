package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
)

func (e *exam) listener(ctx context.Context) {
	const remedy = "; set WILCO_LISTEN to a free HOST:PORT"
	listener, err := net.Listen("tcp", e.env.Listen)
	if err == nil {
		e.check("server", listener.Close(), "not running, and "+e.env.Listen+" is free")
		return
	} else if !errors.Is(err, unix.EADDRINUSE) {
		e.add(failed, "server", err.Error()+remedy)
		return
	}
	switch status, said := fetch(ctx, e.env.LocalURL()+"/readyz"); {
	case status == http.StatusOK && said == "ready":
		e.add(passed, "server", "running and ready at "+e.env.Listen)
	case status == http.StatusServiceUnavailable:
		e.add(failed, "server", "running at "+e.env.Listen+", but not ready: "+said+"; see its log")
	default:
		e.add(failed, "server", "another program has "+e.env.Listen+remedy)
	}
}

// fetch gives a status of zero if there is no answer.
func fetch(ctx context.Context, address string) (status int, body string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, ""
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := (&http.Client{Timeout: patience, CheckRedirect: stay, Transport: new(http.Transport)}).Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // the status says enough without it
	return response.StatusCode, strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "; ")
}

func (e *exam) data(context.Context) {
	dir := e.env.DataDir
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) { // wilco serve makes the rest
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	var disk unix.Statfs_t
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	} else if err == nil {
		if err = unix.Access(dir, unix.W_OK|unix.X_OK); err == nil {
			err = unix.Statfs(dir, &disk)
		}
	}
	switch free := float64(disk.Bavail) * float64(disk.Bsize) / (1 << 30); {
	case err != nil:
		e.add(failed, "data folder", fmt.Sprintf("cannot write in %s: %v; set WILCO_DATA_DIR to a folder that you can write", dir, err))
	case free < 1:
		e.add(warning, "data folder", fmt.Sprintf("%s has only %.1f GiB free; make room, or set WILCO_DATA_DIR", e.env.DataDir, free))
	default:
		e.add(passed, "data folder", fmt.Sprintf("%s, with %.0f GiB free", e.env.DataDir, free))
	}
}

func (e *exam) nats(ctx context.Context) {
	url := config.Getenv("NATS_URL")
	if url == "" {
		e.add(passed, "nats", "built in")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	version, err := dispatcher.Inspect(ctx, url)
	e.check("nats", err, "version "+version+", with JetStream")
}

func (e *exam) store(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if url := config.Getenv("REDIS_URL"); url != "" {
		store, err := redis.Inspect(ctx, url)
		if !e.check("redis", err, "fit to hold the store") {
			return
		}
		defer store.Close()
		if risk := store.Durability(ctx); risk != "" {
			e.add(warning, "redis", risk)
		}
		e.records(ctx, store)
		return
	}
	path := e.env.StorePath()
	if info, err := os.Stat(path); err != nil || info.Size() == 0 { // the folder has a check of its own
		e.add(passed, "store", "built in; wilco serve will create it")
		e.admins(e.config.People.Admins)
		return
	}
	store, err := sqlite.Inspect(path)
	if e.check("store", err, "built in") {
		defer store.Close()
		e.records(ctx, store)
	}
}

func (e *exam) records(ctx context.Context, records storage.Store) {
	restore, err := dispatcher.ReadRestore(ctx, records)
	if !e.check("restore", cmp.Or(err, restore.Unfinished()), "") {
		return
	}
	if e.role != "bot" {
		e.check("audit key", audit.New(records, []byte(config.Getenv(audit.KeyVariable))).CheckKey(ctx), "")
	}
	people, err := (&dispatcher.Directory{Configured: e.config.People, Records: records}).People(ctx)
	if e.check("admins", err, "") {
		e.admins(people.Admins)
	}
	installed, err := library.Read(ctx, records)
	var names []string
	for _, plugin := range installed.Plugins {
		names = append(names, plugin.Name)
	}
	if e.check("plugins", err, list(names)) && len(names) == 0 {
		e.add(unused, "plugins", "none installed")
	}
}

func (e *exam) admins(ids []string) {
	_, hasSlack := e.config.Slack()
	switch _, hasDiscord := config.Discord(); {
	case len(ids) > 0:
		e.add(passed, "admins", list(ids))
	case !hasSlack && !hasDiscord || !e.valid:
	case e.config.People.Empty():
		e.add(warning, "admins", "nobody in chat has rights yet; type the /wilco claim command that wilco serve prints, or run wilco init")
	default:
		e.add(warning, "admins", "there are none in chat; run wilco init, or list them under people.admins in wilco.yaml")
	}
}
