package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/wilco/wilco/internal/lazyre"
)

const (
	maxExportBytes   = 1 << 30
	maxExportListing = 32 << 20 // about 250,000 files
)

var (
	revisionShape = lazyre.New(`^\w[\w./@+-]*$`)
	commitShape   = lazyre.New(`^[0-9a-fA-F]{7,40}$`)

	errExportTooLarge = fmt.Errorf("it holds over %d GiB, or too many files", maxExportBytes>>30)
)

// Export asks for the files of one commit.
type Export struct {
	URL      string // perhaps with credentials
	Revision string // a branch, tag or commit; empty for the default branch
	// Foreign is for a URL that someone else wrote. It may use only https or ssh.
	Foreign bool
	Env     []string // the operator's
}

// Exported says what an Export came to.
type Exported struct {
	URL        string // without credentials
	Commit     string
	Dir        string   // holds the files, and nothing of git's
	Submodules []string // whose folders are empty
}

// IsGitURL tells what git would reach as a URL from what may be a folder.
func IsGitURL(text string) bool {
	return strings.Contains(text, "://") || sshShorthand.MatchString(text)
}

func (e Export) source() (from source, protocols string, err error) {
	protocols = "file:git:http:https:ssh"
	if e.Foreign {
		protocols = "https:ssh"
	}
	switch scheme, _, isURL := strings.Cut(strings.ToLower(e.URL), "://"); {
	case e.Revision != "" && !revisionShape.MatchString(e.Revision):
		err = fmt.Errorf("%.70q is not the name of a branch, tag or commit", e.Revision)
	case !isURL && sshShorthand.MatchString(e.URL):
		from.location = e.URL
	case e.Foreign && (!isURL || scheme != "https" && scheme != "ssh"):
		err = errors.New("its source must be an https or ssh URL")
	case scheme == "file" && strings.HasPrefix(e.URL[len(scheme):], ":///"):
		from.location = e.URL
	case isURL:
		from, err = parseURL(e.URL, "git")
	default:
		from.location, err = filepath.Abs(e.URL)
	}
	return from, protocols, err
}

// Into fetches the commit into an empty folder. No hook or filter runs, and
// errors hold no credentials.
func (e Export) Into(ctx context.Context, scratch string) (Exported, error) {
	from, protocols, err := e.source()
	if err != nil {
		return Exported{}, err
	}
	out, gitDir := Exported{URL: from.location, Dir: filepath.Join(scratch, "files")}, filepath.Join(scratch, "git")
	local := plainGit().with("--git-dir=" + gitDir)
	remote := reaching(from, e.Env).with("--git-dir=" + gitDir)
	remote.env = append(remote.env, "GIT_ALLOW_PROTOCOL="+protocols)
	if _, err := plainGit().run(ctx, "init", "--quiet", "--bare", "--template=", gitDir); err != nil {
		return out, fmt.Errorf("%w; check that git is installed", err)
	}
	fetch := func(args ...string) error {
		_, err := remote.run(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"}, args...)...)
		return err
	}
	revision, fetched := cmp.Or(e.Revision, "HEAD"), "FETCH_HEAD"
	err = fetch("--depth=1", "--", from.location, revision)
	// Some servers give out no commit by its id, and none by a short one. Under
	// these names, no branch can pass for the commit.
	if err != nil && commitShape.MatchString(revision) {
		fetched = revision
		err = fetch("--", from.location, "+refs/heads/*:refs/wilco/heads/*", "+refs/tags/*:refs/wilco/tags/*")
	}
	if err != nil {
		return out, fmt.Errorf("fetching %s of %s failed (%w); check that git clone works there without a prompt", revision, from.location, err)
	}
	commit, err := local.run(ctx, "rev-parse", "--verify", "--quiet", fetched+"^{commit}")
	if err != nil {
		return out, fmt.Errorf("%s has no commit %s", from.location, revision)
	}
	out.Commit = strings.TrimSpace(commit)
	if out.Submodules, err = surveyCommit(ctx, local, out.Commit); err != nil {
		return out, fmt.Errorf("%s: %w", from.location, err)
	}
	if err = os.Mkdir(out.Dir, 0o700); err == nil {
		_, err = local.with("--work-tree="+out.Dir).run(ctx, "read-tree", "-u", "--reset", out.Commit)
	}
	return out, err
}

// surveyCommit refuses a commit whose files would fill the disk, however small it was to fetch.
func surveyCommit(ctx context.Context, g git, commit string) (submodules []string, _ error) {
	var listing boundedListing
	if _, err := g.writing(&listing).run(ctx, "ls-tree", "-r", "-l", "-z", commit); len(listing) > maxExportListing {
		return nil, errExportTooLarge
	} else if err != nil {
		return nil, err
	}
	var total int64
	for entry := range strings.SplitSeq(string(listing), "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		size, _ := strconv.ParseInt(about[strings.LastIndex(about, " ")+1:], 10, 64)
		if total += size; total > maxExportBytes {
			return nil, errExportTooLarge
		} else if strings.HasPrefix(about, "160000 ") {
			submodules = append(submodules, name)
		}
	}
	return submodules, nil
}

type boundedListing []byte

func (b *boundedListing) Write(p []byte) (int, error) {
	if *b = append(*b, p...); len(*b) > maxExportListing {
		return 0, errExportTooLarge
	}
	return len(p), nil
}
