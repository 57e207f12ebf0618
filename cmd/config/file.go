// Package config reads wilco.yaml and the environment, and checks them before
// anything starts.
package config

import (
	"time"

	"github.com/wilco/wilco/agentworker/model"
)

// file is wilco.yaml.
type file struct {
	Scope     `yaml:",inline"`
	People    peopleSection              `yaml:"people"`
	Sandbox   sandboxSection             `yaml:"sandbox"`
	PublicURL string                     `yaml:"public_url"`
	Browser   browserSection             `yaml:"browser"`
	MaxTurns  *int                       `yaml:"max_turns"`
	PaceChat  *bool                      `yaml:"pace_chat"`
	Retention retentionSection           `yaml:"retention"`
	Budgets   budgetsSection             `yaml:"budgets"`
	Secrets   map[string]secretSection   `yaml:"secrets"`
	Judge     string                     `yaml:"judge"`
	Search    searchSection              `yaml:"search"`
	GitHub    githubSection              `yaml:"github"`
	Providers map[string]providerSection `yaml:"providers"`
	Models    map[string]model.Spec      `yaml:"models"`
	Webhooks  map[string]webhookSection  `yaml:"webhooks"`
	Channels  map[string]Scope           `yaml:"channels"`
}

// Scope holds the keys that a channel can set too. A channel's single values
// replace the general ones, and its lists add to them.
type Scope struct {
	Model            string               `yaml:"model"`
	Mode             string               `yaml:"mode"`
	Workspace        *string              `yaml:"workspace"`
	MaxSteps         *int                 `yaml:"max_steps"`
	ApprovalTimeout  string               `yaml:"approval_timeout"`
	Permissions      permissionsSection   `yaml:"permissions"`
	Approvals        []approvalSection    `yaml:"approvals"`
	ApproversChannel string               `yaml:"approvers_channel"`
	Credentials      []credentialSection  `yaml:"credentials"`
	Hosts            []string             `yaml:"hosts"`
	PullRequests     *pullRequestsSection `yaml:"pull_requests"`
	CodeScope        `yaml:",inline"`
	AgentScope       `yaml:",inline"`

	Bindings map[string]bindingSection `yaml:"bindings"`
	MCPIdle  string                    `yaml:"mcp_idle"`
}

type peopleSection struct {
	Admins    []string   `yaml:"admins"`
	Approvers []string   `yaml:"approvers"`
	Users     []string   `yaml:"users"`
	Links     [][]string `yaml:"links"`
}

type permissionsSection struct {
	Allow   []string `yaml:"allow"`
	Observe []string `yaml:"observe"`
	Ask     []string `yaml:"ask"`
	Deny    []string `yaml:"deny"`
}

type approvalSection struct {
	Match   string   `yaml:"match"`
	Quorum  *int     `yaml:"quorum"`
	From    []string `yaml:"from"`
	Channel string   `yaml:"channel"`
	Remind  string   `yaml:"remind"`
}

type credentialSection struct {
	Match   string   `yaml:"match"`
	Secrets []string `yaml:"secrets"`
	Hosts   []string `yaml:"hosts"`
}

type secretSection struct {
	Env  string `yaml:"env"`
	File string `yaml:"file"`
}

type searchSection struct {
	SearXNG  string `yaml:"searxng"`
	BraveURL string `yaml:"brave_url"`
}

type sandboxSection struct {
	ReadPaths    []string          `yaml:"read_paths"`
	Env          map[string]string `yaml:"env"`
	MemoryMiB    int               `yaml:"memory_mib"`
	Processes    int               `yaml:"processes"`
	PrivateHosts []string          `yaml:"private_hosts"`
}

type providerSection struct {
	API     string `yaml:"api"`
	BaseURL string `yaml:"base_url"`
	KeyEnv  string `yaml:"key_env"`
}

const (
	defaultMaxTurns        = 256
	defaultMaxSteps        = 200
	defaultApprovalTimeout = 24 * time.Hour
	maxFileBytes           = 4 << 20
)
