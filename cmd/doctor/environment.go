package doctor

import (
	"os"
	"slices"
	"strings"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/internal/spelling"
)

// variables are those whose absence changes what Wilco does without an error.
func variables() []string {
	return strings.Fields(`WILCO_CONFIG WILCO_DATA_DIR WILCO_LISTEN WILCO_AUDIT_KEY WILCO_BROWSER_KEY WILCO_METRICS_TOKEN WILCO_LOG_FORMAT
		REDIS_URL NATS_URL SLACK_BOT_TOKEN SLACK_APP_TOKEN SLACK_SIGNING_SECRET DISCORD_BOT_TOKEN BRAVE_API_KEY
		ANTHROPIC_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY GEMINI_API_KEY`)
}

// environment follows the reading of .env.
func (e *exam) environment() {
	if info, err := os.Stat(config.DotEnv); err == nil && info.Mode().IsRegular() && info.Mode()&0o007 != 0 {
		e.add(warning, "environment", "everyone on this machine may read .env; run chmod 600 .env")
	}
	_, err := config.JSONLogs()
	e.check("environment", err, "")
	known := variables()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if meant, edits := spelling.Nearest(name, known); edits <= 1 && !slices.Contains(known, name) && config.Getenv(meant) == "" {
			e.add(warning, "environment", name+" is set, and Wilco does not read it; did you mean "+meant+"?")
		}
	}
}
