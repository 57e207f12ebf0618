package formats

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/wilco/wilco/cmd/config"
	"github.com/wilco/wilco/dispatcher/wire"
	"github.com/wilco/wilco/gate"
	st "github.com/wilco/wilco/storage/storagetest"
)

const frozenConfig = "testdata/wilco.yaml"

func TestTheFrozenConfigurationLoadsAndMeansTheSame(t *testing.T) {
	c := st.Must(config.Load(config.Env{ConfigPath: st.Must(filepath.Abs(frozenConfig))(t)}))(t)
	general, channel := c.Settings(wire.ChannelAt("slack:C01")), c.Settings(wire.ChannelAt("slack:C0123"))
	st.Equal(t, []any{general.Mode, general.MaxSteps, general.ApprovalTimeout}, []any{gate.CodeOnly, 50, 30 * time.Minute})
	st.Equal(t, []any{channel.Mode, channel.MaxSteps, channel.Workspace}, []any{gate.Plan, 20, "https://example.com/team/api.git"})
	for command, want := range map[string]gate.Verdict{
		"go test ./...": gate.Allow, "kubectl get pods": gate.Allow, "git push origin": gate.Ask, "kubectl delete pod a": gate.Ask, "cat .env": gate.Deny,
	} {
		call, dir := gate.Call{Tool: "Bash", Input: []byte(`{"command":"` + command + `"}`)}, t.TempDir()
		if got := general.Policy.Decide(general.Mode, call, gate.Workspace{Root: dir, FS: os.DirFS(dir)}); got.Verdict != want {
			t.Errorf("%s: got %+v, want %s", command, got, want)
		}
	}
}

func TestTheFrozenConfigurationUsesEveryKey(t *testing.T) {
	schema := gjson.ParseBytes(st.Must(config.Schema())(t))
	var visit func(path string, schema gjson.Result, values []gjson.Result)
	visit = func(path string, schema gjson.Result, values []gjson.Result) {
		// A channel takes keys from the top, and GitHub's token those of any secret.
		if path == ".channels" || path == ".github.token" {
			return
		}
		for key, inner := range schema.Get("properties").ForEach {
			var set []gjson.Result
			for _, value := range values {
				if v := value.Get(key.Str); v.Exists() {
					set = append(set, v)
				}
			}
			if len(set) == 0 {
				t.Errorf("add %s.%s to %s", path, key.Str, frozenConfig)
			}
			visit(path+"."+key.Str, inner, set)
		}
		for _, inner := range []gjson.Result{schema.Get("items"), schema.Get("additionalProperties")} {
			var elements []gjson.Result
			for _, value := range values {
				elements = append(elements, value.Get("@values").Array()...)
			}
			if inner.IsObject() {
				visit(path+".*", inner, elements)
			}
		}
	}
	st.Equal(t, schema.Get("properties.people.properties.admins").Exists(), true)
	visit("", schema, []gjson.Result{gjson.ParseBytes(st.Must(yaml.YAMLToJSON(st.Must(os.ReadFile(frozenConfig))(t)))(t))})
}
