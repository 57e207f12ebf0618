package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher/audit"
	"github.com/wilco/wilco/storage"
	"github.com/wilco/wilco/storage/redis"
	"github.com/wilco/wilco/storage/sqlite"
)

func auditCommand() *cobra.Command {
	var query audit.Query
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List who asked for, decided and ran each call",
		Example: "  wilco audit --since 7d --person slack:U01\n  wilco audit --kind policy --format csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withTrail(cmd.Context(), func(store storage.ChainReader) error {
				rows, err := audit.List(cmd.Context(), store, query, os.Stdout)
				if rows == 0 && err == nil {
					fmt.Fprintln(os.Stderr, "Nothing matches.")
				}
				return err
			})
		},
	}
	addFilterFlags(cmd, &query.Filter)
	flags := cmd.Flags()
	flags.StringVar(&query.Verdict, "verdict", "", "only what the gate gave this `VERDICT`: allow, ask or deny")
	flags.StringVar(&query.Outcome, "outcome", "", "only this `OUTCOME` of a card or a call, such as approved, denied, error or unknown")
	flags.StringVar(&query.Kind, "kind", "", "only raw records of this `KIND`: decision, vote, refused-press, settlement, intent, result, policy or refused-alert")
	flags.BoolVar(&query.Records, "records", false, "list the raw records, votes and policy changes included, instead of calls")
	flags.StringVar(&query.Format, "format", "table", "table, jsonl or csv")
	cmd.AddCommand(auditVerifyCommand())
	return cmd
}

func addFilterFlags(cmd *cobra.Command, filter *audit.Filter) {
	flags := cmd.Flags()
	flags.StringVar(&filter.Since, "since", "", "only from this `TIME` on: an age such as 24h or 7d, or a date or time in UTC")
	flags.StringVar(&filter.Until, "until", "", "only before this `TIME`")
	flags.StringVar(&filter.Person, "person", "", "only what the person with this `ID` asked for, decided or did")
	flags.StringVar(&filter.Channel, "channel", "", "only the channel with this `ID`")
	flags.StringVar(&filter.Session, "session", "", "only the session with this `ID`, and its children")
	flags.StringVar(&filter.Tool, "tool", "", "only the tool with this `NAME`")
	flags.StringVar(&filter.Text, "text", "", "only what has this `TEXT` in its arguments, reason or output")
}

func auditVerifyCommand() *cobra.Command {
	var text string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no record was edited, moved or removed",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var anchor *audit.Anchor
			if cmd.Flags().Changed("anchor") { // an empty one is a script's mistake, not a wish to skip the check
				if anchor, err = audit.ParseAnchor(text); err != nil {
					return err
				}
			}
			return withTrail(cmd.Context(), func(store storage.ChainReader) error {
				report, err := audit.Verify(cmd.Context(), store, []byte(config.Getenv(audit.KeyVariable)), anchor)
				if err != nil {
					return err
				}
				return report.Print(os.Stdout)
			})
		},
	}
	cmd.Flags().StringVar(&text, "anchor", "", "also check the trail against the `ANCHOR` that an earlier run printed")
	return cmd
}

// withTrail opens the server's store for reading.
func withTrail(ctx context.Context, use func(storage.ChainReader) error) error {
	env, err := config.LoadEnv()
	if err != nil {
		return err
	}
	var store storage.ReadOnly
	if url := config.Getenv("REDIS_URL"); url != "" {
		store, err = redis.OpenReadOnly(ctx, url)
	} else {
		store, err = sqlite.OpenReadOnly(env.StorePath())
	}
	if err != nil {
		return err
	}
	defer store.Close()
	return use(store)
}
