package library

import (
	"context"
	"io/fs"
	"sync"
	"time"

	"github.com/wilco/wilco/storage"
)

// repositoriesIndex lists those that have ever had an offering.
const repositoriesIndex = "library:repositories"

// Trust is the stored word on one repository.
type Trust struct {
	On       bool     `json:"on"`
	Requests requests `json:"requests"`
	// Offering is the base files of the latest commit that any worker has read, so
	// that no thread needs a workspace to know them.
	Offering Ref `json:"offering,omitzero"`
	// Generation is the reload for which the repository was last looked at.
	Generation int64 `json:"generation,omitempty"`
}

func trustKey(repository string) string { return "trusted:" + repository }

// TrustIn gives the zero Trust for a channel that has no repository.
func (l Library) TrustIn(ctx context.Context, repository string) (Trust, error) {
	if repository == "" {
		return Trust{}, nil
	}
	return read[Trust](ctx, l.Store, trustKey(repository))
}

// SetTrust acts once for a request, and only after audit has succeeded.
func (l Library) SetTrust(ctx context.Context, repository, request string, on bool, audit func() error) (Trust, error) {
	audit = sync.OnceValue(audit)
	return update(ctx, l.Store, trustKey(repository), func(t *Trust) error {
		if !t.Requests.admit(request) {
			return nil
		} else if t.On = on; !on {
			t.Offering = Ref{}
		}
		return audit()
	})
}

// Offer makes base files, with clean applied to each, a trusted repository's offering.
func (l Library) Offer(ctx context.Context, repository string, base fs.FS, clean func(string) string) error {
	// What cannot be read is noted, as one bad file must not cost it the rest.
	bundle, err := (&packer{fsys: base, lenient: true, clean: clean}).pack()
	if err != nil {
		return err
	}
	ref, err := l.Put(ctx, bundle)
	if err != nil {
		return err
	}
	_, err = update(ctx, l.Store, trustKey(repository), func(t *Trust) error {
		if !t.On || t.Offering == ref {
			return nil
		}
		t.Offering = ref
		return l.Store.Index(ctx, repositoriesIndex, storage.Member{Name: repository, At: time.UnixMilli(0)})
	})
	return err
}

// Looked records that a reload has been carried out on a repository, or tried.
func (l Library) Looked(ctx context.Context, repository string, generation int64) error {
	_, err := update(ctx, l.Store, trustKey(repository), func(t *Trust) error {
		t.Generation = max(t.Generation, generation)
		return nil
	})
	return err
}

func (l Library) offerings(ctx context.Context) (refs []Ref, _ error) {
	for {
		page, err := l.Store.List(ctx, repositoriesIndex, len(refs), storage.Page)
		if err != nil || len(page) == 0 {
			return refs, err
		}
		for _, repository := range page {
			t, err := l.TrustIn(ctx, repository.Name)
			if err != nil {
				return nil, err
			}
			refs = append(refs, t.Offering)
		}
	}
}
