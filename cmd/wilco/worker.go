package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wilco/wilco/agentworker"
	"github.com/wilco/wilco/agentworker/library"
	"github.com/wilco/wilco/agentworker/overview"
	"github.com/wilco/wilco/agentworker/retention"
	"github.com/wilco/wilco/agentworker/sandbox"
	"github.com/wilco/wilco/agentworker/tools"
	"github.com/wilco/wilco/agentworker/workspace"
	"github.com/wilco/wilco/bot"
	"github.com/wilco/wilco/bot/web"
	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/internal/serverurl"
)

func (s *server) addWorker(ctx context.Context) error {
	models, err := s.config.Models()
	if err != nil {
		return err
	}
	if _, err := models.Default(); err != nil && !s.config.NamesModel() {
		s.banner = append(s.banner, "Only commands such as run will work: "+err.Error()+". Or run wilco init in this folder.")
	}
	s.banner = append(s.banner, s.config.Warnings...)
	secrets, secretFiles, err := s.config.Secrets()
	if err != nil {
		return err
	}
	dotEnv, err := filepath.Abs(config.DotEnv)
	if err != nil {
		return err
	}
	_, private := serverurl.Private(config.Getenv)
	_, hookFiles, _ := s.config.Webhooks() // only a bot needs them
	secretFiles = append(secretFiles, hookFiles...)
	private = append(append(private, secretFiles...), s.env.DataDir, s.env.ConfigPath, dotEnv)
	github, tokenFiles, err := s.config.GitHub()
	if err != nil {
		return err
	}
	private = append(private, tokenFiles...)
	host, err := s.newSandbox(private)
	if err != nil {
		return err
	}
	webTools, err := tools.NewWeb(s.config.Web())
	if err != nil {
		return err
	}
	admission, err := s.newDispatcher(ctx)
	if err != nil {
		return err
	}
	if config.Getenv("NATS_URL")+config.Getenv("REDIS_URL") == "" {
		admission.Shortcut()
	}
	disk, err := diskID(s.env.DataDir)
	if err != nil {
		return err
	}
	s.config.Browser.KeyFile = filepath.Join(s.env.DataDir, "browser-key")
	indexer := &overview.Indexer{Records: s.store, Log: s.log}
	worker := &agentworker.Worker{
		MaxTurns: s.config.MaxTurns, Disk: disk, Restore: s.restore, Budgets: s.config.Budgets,
		Bus: s.bus, Store: s.store, Directory: admission.Directory, Trail: admission.Trail, Indexer: indexer, Log: s.log,
		Models: models, Judge: s.config.Judge, Settings: s.config.Settings, Secrets: secrets, Redact: s.redact,
		Sandbox: host, Workspaces: s.newWorkspaces(disk, private, secrets),
		Web: webTools, Browser: s.config.Browser, GitHub: github, Commands: bot.CommandNames(), Library: s.library(),
	}
	work := func(ctx context.Context) error {
		defer indexer.Close()
		return worker.Run(ctx)
	}
	s.services = append(s.services, work, admission.Run, s.newJanitor(worker.Workspaces).Run)
	return nil
}

func (s *server) newWorkspaces(disk string, private []string, secrets map[string]agentworker.Secret) *workspace.Manager {
	options := workspace.Options{
		DataDir: s.env.DataDir, Disk: disk, Store: s.store, Bucket: s.bus.Bucket, Env: os.Environ(), Private: private,
		Fleet: isFleet(),
	}
	for _, secret := range secrets {
		options.Secrets = append(options.Secrets, secret.Value)
	}
	return workspace.New(options)
}

func (s *server) newSandbox(hide []string) (*sandbox.Host, error) {
	options := s.config.Sandbox
	options.Hide, options.Path = hide, os.Getenv("PATH")
	host, err := sandbox.New(options)
	if err != nil {
		return nil, err
	}
	for _, gap := range host.Gaps() {
		s.banner = append(s.banner, "Every command will ask: "+gap)
	}
	return host, nil
}

func (s *server) newDispatcher(ctx context.Context) (*dispatcher.Dispatcher, error) {
	trail := audit.New(s.store, []byte(config.Getenv(audit.KeyVariable)))
	if err := trail.Prepare(ctx); err != nil {
		return nil, err
	}
	policy, err := s.config.Policy()
	if err != nil {
		return nil, err
	}
	d := &dispatcher.Dispatcher{Bus: s.bus, Store: s.store, Directory: s.directory(), Trail: trail, Log: s.log, CommandsOff: library.CommandsOff}
	if err := d.AuditRestore(ctx); err != nil {
		return nil, err
	}
	return d, d.AuditConfiguration(ctx, s.redact.String(policy))
}

// diskID is the same for every process that uses a data folder, for as long as
// the folder lasts. Making a link is atomic, so processes that race agree.
func diskID(dataDir string) (string, error) {
	path := filepath.Join(dataDir, "disk-id")
	if err := os.Symlink(rand.Text(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return os.Readlink(path)
}

func (s *server) newJanitor(workspaces *workspace.Manager) *retention.Janitor {
	return &retention.Janitor{
		Policy: s.config.Retention, Store: s.store, Bus: s.bus, Workspaces: workspaces, Restored: s.restore.Ended, Log: s.log,
		Buckets: []string{dispatcher.BlobBucket, workspace.BucketName},
		Collect: s.library().Collect,
		Forget: func(ctx context.Context, thread string) error {
			return errors.Join(web.Forget(ctx, s.store, thread), overview.Forget(ctx, s.store, thread))
		},
	}
}
