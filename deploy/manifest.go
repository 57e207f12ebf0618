// Package deploy gives the binary those of the deployment files that it needs.
package deploy

import _ "embed" // for the manifest

// SlackManifest describes the Slack app, for Socket Mode.
//
//go:embed slack-manifest.yaml
var SlackManifest string
