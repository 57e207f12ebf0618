package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

// An edit deletes nothing: what it replaces stays as a comment. Its result is
// read back, and is saved only if nothing else has changed its meaning.

// SetVariables saves values in .env, which only its owner may then read.
func SetVariables(values map[string]string) error {
	return rewrite(DotEnv, 0o600, func(text string) (_ string, err error) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if text, err = withVariable(text, name, values[name]); err != nil {
				return "", err
			}
		}
		return text, nil
	})
}

func withVariable(text, name, value string) (string, error) {
	want, err := godotenv.Unmarshal(text)
	if err == nil && want[name] == value {
		return text, nil
	} else if err == nil {
		want[name] = value
		earlier := regexp.MustCompile(`(?m)^[ \t]*(export[ \t]+)?` + regexp.QuoteMeta(name) + `[ \t]*[=:]`)
		// The last line for a name wins, so one that cannot become a comment may stay.
		for _, kept := range []string{earlier.ReplaceAllString(text, "# $0"), text} {
			edited := endLine(kept) + name + "=" + quoteVariable(value) + "\n"
			if got, err := godotenv.Unmarshal(edited); err == nil && maps.Equal(got, want) {
				return edited, nil
			}
		}
	}
	return "", fmt.Errorf("%s cannot be added to %s safely; set it there by hand", name, DotEnv)
}

// quoteVariable leaves an ordinary token bare, since docker's --env-file keeps quotes.
func quoteVariable(value string) string {
	if regexp.MustCompile(`^[\w.:/+=@-]*$`).MatchString(value) {
		return value
	}
	return "'" + value + "'"
}

// SetModel saves the general model.
func SetModel(env Env, name string) error {
	return setKey(env, "model", name, 0o644, func(f *file) { f.Model = name })
}

// SetWorkspace saves the general workspace. A URL's credentials make the file private.
func SetWorkspace(env Env, source string) error {
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(source, "http") && strings.Contains(source, "@") {
		mode = 0o600
	}
	return setKey(env, "workspace", source, mode, func(f *file) { f.Workspace = &source })
}

// SetAdmins saves the whole list of admins.
func SetAdmins(env Env, ids []string) error {
	return setKey(env, "people.admins", ids, 0o644, func(f *file) { f.People.Admins = ids })
}

// Create makes the configuration file, unless there is one.
func Create(env Env) error {
	if _, err := os.Lstat(env.ConfigPath); err == nil {
		return nil
	}
	return rewrite(env.ConfigPath, 0o644, func(string) (string, error) {
		return "# Wilco's policy. `wilco schema` describes every key, and `wilco doctor` checks them.\n", nil
	})
}

func setKey[T string | []string](env Env, path string, value T, mode fs.FileMode, apply func(*file)) error {
	written, err := json.Marshal(value) // which is YAML too
	if err != nil {
		return err
	}
	return rewrite(env.ConfigPath, mode, func(text string) (string, error) {
		return withKey(filepath.Base(env.ConfigPath), text, path, string(written), apply)
	})
}

// withKey sets a key at the top level, or one below it.
func withKey(name, text, path, value string, apply func(*file)) (string, error) {
	before, src, err := decode(name, []byte(text))
	if err != nil {
		return "", err
	}
	want := before
	if apply(&want); reflect.DeepEqual(want, before) {
		return text, nil
	}
	lines := slices.Collect(strings.Lines(endLine(text)))
	section, key, nested := strings.Cut(path, ".")
	if !nested {
		key = path
	}
	entry := key + ": " + value + "\n"
	switch at, above := src.lines[path], src.lines[section]; {
	case at > len(lines) || above > len(lines):
	case at > 0:
		indent := indentOf(lines[at-1])
		end := blockEnd(lines, at)
		for i := at - 1; i < end; i++ {
			lines[i] = indent + "# " + strings.TrimPrefix(lines[i], indent)
		}
		lines = slices.Insert(lines, end, indent+entry)
	case above > 0:
		indent := "  "
		if i := slices.IndexFunc(lines[above:blockEnd(lines, above)], holdsYAML); i >= 0 {
			indent = indentOf(lines[above+i])
		}
		lines = slices.Insert(lines, above, indent+entry)
	case nested:
		lines = append(lines, section+":\n  "+entry)
	default:
		lines = append(lines, entry)
	}
	edited := strings.Join(lines, "")
	if got, _, err := decode(name, []byte(edited)); err != nil || !reflect.DeepEqual(got, want) {
		return "", fmt.Errorf("%s is laid out so that %s cannot be changed safely; set it there by hand", name, path)
	}
	return edited, nil
}

// blockEnd gives the number of the last line of the value whose key is on a line.
func blockEnd(lines []string, keyLine int) int {
	end, depth := keyLine, len(indentOf(lines[keyLine-1]))
	for i := keyLine; i < len(lines); i++ {
		if !holdsYAML(lines[i]) {
			continue
		}
		if own := len(indentOf(lines[i])); own < depth || own == depth && !strings.ContainsAny(lines[i][own:own+1], "-]") {
			break
		}
		end = i + 1
	}
	return end
}

func holdsYAML(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#'
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// rewrite replaces a file all at once, through any link to it. A private mode
// is imposed, and any other is only for a new file.
func rewrite(path string, mode fs.FileMode, edit func(string) (string, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s is a link to nothing; mend it or remove it", path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file; run this in another folder", path)
	} else if err == nil && mode != 0o600 {
		mode = info.Mode().Perm()
	}
	text, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	edited, err := edit(string(text))
	switch {
	case err != nil:
		return err
	case edited == string(text):
		return os.Chmod(path, mode)
	case strings.ContainsRune(string(text), '\uFFFD'): // which stands for bytes that would be lost
		return fmt.Errorf("%s is not UTF-8; save it as that, and try again", path)
	}
	fresh, err := os.CreateTemp(filepath.Dir(path), ".wilco-*.env")
	if err != nil {
		return fmt.Errorf("cannot save %s: %w; run this in a folder that you can write", path, errors.Unwrap(err))
	}
	defer os.Remove(fresh.Name())
	_, err = fresh.WriteString(edited)
	if err = errors.Join(err, fresh.Chmod(mode), fresh.Sync(), fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), path)
}
