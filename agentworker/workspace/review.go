package workspace

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/wilco/wilco/internal/clip"
)

const (
	maxOutgoingCommits = 1000
	maxOutgoingObject  = 100 << 20 // GitHub takes no larger file
	maxPathArguments   = 200
	submoduleMode      = "160000"
)

// plainPatch has git show content as it is stored.
var plainPatch = []string{"--patch", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}

// committed is a file in a commit.
type committed struct{ mode, id string }

func (o *Outgoing) filesOf(ctx context.Context, commit string) (map[string]committed, error) {
	listing, err := o.git().run(ctx, "ls-tree", "-r", "-z", commit)
	files := map[string]committed{}
	for line := range strings.SplitSeq(listing, "\x00") {
		facts, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(facts); len(fields) == 3 {
			files[name] = committed{fields[0], fields[2]}
		}
	}
	return files, err
}

// checkCommitted does the work of git status, which would read the agent's settings.
func (o *Outgoing) checkCommitted(ctx context.Context, now tree) (err error) {
	if o.files, err = o.filesOf(ctx, o.Commit); err != nil {
		return err
	}
	atStart, err := o.filesOf(ctx, o.lease.head.Base.Commit)
	if err != nil {
		return err
	}
	differing := now.namesOf(func(name string, e entry) bool {
		_, git := inGit(name)
		_, known := o.files[name]
		return !git && !known && (e.isFile() || e.Kind == unsaved) &&
			!anyParent(name, func(dir string) bool { return o.files[dir].mode == submoduleMode })
	})
	for name, file := range o.files {
		// Attributes may have converted a file as it was checked out.
		untouched := file == atStart[name] && now[name] == o.lease.chain.base[name]
		if file.mode != submoduleMode && !untouched && !now.leavesOut(name) && !o.isCommitted(name, now[name]) {
			differing = append(differing, name)
		}
	}
	if len(differing) == 0 {
		return nil
	}
	slices.Sort(differing)
	return fmt.Errorf("only commits are pushed, and these files differ from HEAD: %s; commit them, or list what does not belong (such as attachments) in .git/info/exclude, then make the call again", firstNames(differing))
}

func (o *Outgoing) isCommitted(name string, e entry) bool {
	file := o.files[name]
	is := func(id digest) bool { return hex.EncodeToString(id[:]) == file.id }
	switch {
	case !e.isFile() || e.gitMode() != file.mode:
		return false
	case e.Kind == symlink:
		return is(objectID("blob", []byte(e.Target)))
	case is(e.Digest):
		return true
	case !anyParent(name, func(dir string) bool { return o.files[path.Join(dir, ".gitattributes")].id != "" }):
		return false
	}
	// The text attribute has git store CRLF as LF.
	content, err := readInside(o.lease.Dir, name, maxOutgoingObject)
	return err == nil && is(objectID("blob", bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

// anyParent tries each folder above a path, the top included.
func anyParent(name string, match func(dir string) bool) bool {
	for name != "." && name != "/" {
		if name = path.Dir(name); match(name) {
			return true
		}
	}
	return false
}

func firstNames(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxNamed)] {
		quoted = append(quoted, fmt.Sprintf("%.200q", name))
	}
	if more := len(names) - len(quoted); more > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(quoted, ", ")
}

// Review is all that a push would publish. Each text is cut at MaxPatchBytes.
type Review struct {
	Log   string // the commits that the base lacks, oldest first
	Patch string // from where the branch left the base
	// History is, commit by commit, the files that have versions which only the
	// history holds, so that Patch does not show them.
	History string
}

// Review fails if the commits touch a path that hidden picks, or if the remote
// lacks any content, name or message that secret picks.
func (o *Outgoing) Review(ctx context.Context, hidden, secret func(string) bool) (r Review, err error) {
	ctx, cancel := context.WithTimeout(ctx, creationTimeout)
	defer cancel()
	unsent := []string{o.Commit, "^" + baseRef}
	if o.Remote != "" {
		unsent = append(unsent, "^"+o.Remote)
	}
	superseded, err := o.checkPaths(ctx, unsent, hidden)
	if err == nil {
		err = o.checkObjects(ctx, unsent, secret)
	}
	if err == nil {
		r.Log, err = o.show(ctx, []string{"log", "--reverse", "--format=commit %H%nAuthor: %an <%ae>%n%w(0,4,4)%B", baseRef + ".." + o.Commit})
	}
	if err == nil && len(r.Log) >= MaxPatchBytes {
		err = fmt.Errorf("the commits' messages are over %d MiB; shorten them", MaxPatchBytes>>20)
	}
	if err == nil {
		r.Patch, err = o.show(ctx, []string{"diff"}, plainPatch, []string{baseRef + "..." + o.Commit})
	}
	if err != nil || len(superseded) == 0 {
		return r, err
	} else if len(superseded) > maxPathArguments {
		superseded = nil // so all of them
	}
	r.History, err = o.show(ctx, []string{"log", "--reverse", "--full-history", "--cc", "--format=commit %H"}, plainPatch, unsent, []string{"--"}, superseded)
	return r, err
}

func (o *Outgoing) show(ctx context.Context, args ...[]string) (string, error) {
	text := clip.Start{Limit: MaxPatchBytes}
	_, err := o.git().writing(&text).run(ctx, slices.Concat(args...)...)
	return strings.ToValidUTF8(string(text.Kept), "\uFFFD"), err
}

// checkPaths gives the paths of which the unsent commits hold a version other than the last.
func (o *Outgoing) checkPaths(ctx context.Context, unsent []string, hidden func(string) bool) (superseded []string, err error) {
	commits, err := o.git().run(ctx, append([]string{"rev-list", fmt.Sprint("--max-count=", maxOutgoingCommits+1)}, unsent...)...)
	if err != nil {
		return nil, err
	} else if strings.Count(commits, "\n") > maxOutgoingCommits {
		return nil, fmt.Errorf("over %d commits are new; squash them, or have an admin check the base branch", maxOutgoingCommits)
	}
	each, err := o.git().reading(commits).run(ctx, "diff-tree", "--stdin", "-r", "-c", "-z", "--root", "--no-commit-id", "--no-renames")
	if err != nil {
		return nil, err
	}
	// A merge can change a file without any one commit's list having it.
	overall, err := o.git().run(ctx, "diff", "--raw", "-z", "--no-abbrev", "--no-renames", baseRef+"..."+o.Commit)
	if err != nil {
		return nil, err
	}
	barred, older := map[string]bool{}, map[string]bool{}
	for fields := strings.Split(each+overall, "\x00"); len(fields) >= 2; fields = fields[2:] {
		facts, name := strings.Fields(fields[0]), fields[1] // modes, ids, status
		if hidden(name) || anyParent(name, func(dir string) bool { return dir != "." && hidden(dir) }) {
			barred[name] = true
		}
		if id := facts[len(facts)-2]; id != o.files[name].id && strings.Trim(id, "0") != "" {
			older[name] = true
		}
	}
	if len(barred) > 0 {
		return nil, fmt.Errorf("the commits touch files that a Read rule hides: %s; rewrite them so that no commit does", firstNames(slices.Sorted(maps.Keys(barred))))
	}
	return slices.Sorted(maps.Keys(older)), nil
}

func (o *Outgoing) checkObjects(ctx context.Context, unsent []string, secret func(string) bool) error {
	objects, err := o.git().run(ctx, append([]string{"rev-list", "--objects"}, unsent...)...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	from, to := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := o.git().reading(objects).writing(to).run(ctx, "cat-file", "--buffer", "--batch=%(objectname) %(objecttype) %(objectsize) %(rest)")
		to.CloseWithError(err)
	}()
	err = checkBatch(bufio.NewReader(from), o.lease.m.maxChanged, secret)
	cancel()
	_ = from.Close()
	<-ended
	return err
}

// checkBatch reads what git cat-file writes.
func checkBatch(batch *bufio.Reader, limit int64, secret func(string) bool) error {
	for room := limit; ; {
		header, err := batch.ReadString('\n')
		if errors.Is(err, io.EOF) && header == "" {
			return nil
		} else if err != nil {
			return err
		}
		var id, kind string
		var size int64
		if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
			return fmt.Errorf("the object %.12s cannot be read: %w", header, err)
		}
		what := fmt.Sprintf("the %s %.12s", kind, id)
		if fields := strings.SplitN(strings.TrimSuffix(header, "\n"), " ", 4); kind == "blob" && len(fields) == 4 {
			what = "a version of " + firstNames(fields[3:])
		}
		if room -= size; size > maxOutgoingObject || room < 0 {
			return fmt.Errorf("%s passes the limit of %d MiB for a file and %d MiB in all; rewrite the commits without it", what, maxOutgoingObject>>20, limit>>20)
		}
		var content strings.Builder
		content.Grow(int(size) + 1)
		if _, err := io.CopyN(&content, batch, size+1); err != nil {
			return err
		}
		if secret(content.String()) {
			return fmt.Errorf("%s holds a secret; rewrite the commits so that none has it, as a later commit that removes it would still publish it", what)
		}
	}
}
