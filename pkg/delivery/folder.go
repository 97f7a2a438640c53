package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/presstime/presstime/pkg/pg"
)

const (
	// folderInterval is how often an idle sink looks at its folder.
	folderInterval = 5 * time.Second
	folderTimeout  = 5 * time.Second
)

var (
	//go:embed adopt.sql
	adoptSQL    string
	adoptScript = pg.NewScript[adoption](adoptSQL)

	countScript = pg.NewScript[adoption](`
		UPDATE presstime.folder SET batches = greatest(batches, {{.Batches}}), path = {{quote .Path}}
		WHERE kind = {{quote .Batch.Kind}} AND mark = {{quote .Mark}} RETURNING true`)
)

type adoption struct {
	Folder

	Batch   *lease
	Replace bool // the folder that the sink has been writing
}

// folderKeeper is a keeper that may have a folder, or have had one. It finds them in the context of each call.
type folderKeeper interface {
	// Folder has no mark, and is empty if the pages are elsewhere.
	Folder() Folder
}

// folders reads those of the sink.
func (o *Outbox) folders(ctx context.Context) (Folders, error) {
	k, ok := o.sink.(folderKeeper)
	if !ok {
		return Folders{}, nil
	}
	var stored []Folder
	if err := o.db.SelectContext(ctx, &stored, `SELECT dir, path, mark, batches FROM presstime.folder WHERE kind = $1`, o.kind); err != nil {
		return Folders{}, fmt.Errorf("read the sink's folders: %w", err)
	}
	folders := Folders{Present: k.Folder()}
	for _, f := range stored {
		if f.Dir == folders.Present.Dir {
			folders.Present.Mark, folders.Present.Batches = f.Mark, f.Batches
		} else {
			folders.Former = append(folders.Former, f)
		}
	}
	return folders, nil
}

// requireFolder fails unless the sink's path leads to its folder. With a new dir, that is whatever is there.
func (o *Outbox) requireFolder(ctx context.Context) (Folders, error) {
	folders, err := o.folders(ctx)
	if err != nil || folders.Present.Dir == "" {
		return folders, err
	}
	if folders.Present.Mark == "" {
		if _, err := o.adopt(ctx, folders.Present, false); err != nil {
			return folders, err
		}
		if folders, err = o.folders(ctx); err != nil || folders.Present.Mark == "" {
			return folders, cmp.Or(err, o.errHeld())
		}
	}
	return folders, o.checkFolder(ctx, folders.Present)
}

// checkFolder gives up on a mount that hangs. The call into it cannot be ended, so later checks wait for the same one.
func (o *Outbox) checkFolder(ctx context.Context, f Folder) error {
	select {
	case checked := <-o.folderChecks.DoChan(f.Mark, func() (any, error) { return nil, f.Check() }):
		return o.explain(checked.Err)
	case <-time.After(folderTimeout):
		return fmt.Errorf("the folder %s does not answer", f.Path)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// watchFolder is for a sink with nothing to send, whose readers may be getting another folder's pages.
func (o *Outbox) watchFolder(ctx context.Context) error {
	if k, ok := o.sink.(folderKeeper); !ok || k.Folder().Dir == "" || o.outage == nil && time.Since(o.folderSeenAt) < folderInterval {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*folderTimeout)
	defer cancel()
	_, err := o.requireFolder(ctx)
	o.folderSeenAt = time.Now()
	return err
}

// adopt marks the folder before the database hears of it, so that no crash leaves a sink waiting for a mark that is nowhere.
func (o *Outbox) adopt(ctx context.Context, f Folder, replace bool) (adopted bool, _ error) {
	o.newMark = cmp.Or(o.newMark, rand.Text()) // kept after an error, so that attempts leave one file
	f.Mark = o.newMark
	if err := f.WriteMark(); err != nil {
		return false, err
	}
	longer := pg.Limits{Lock: 5 * time.Second, Statement: 10 * time.Minute}
	stored, err := pg.Select[bool](ctx, o.db, longer, adoptScript, adoption{f, o.newLease(), replace})
	if err != nil {
		return false, fmt.Errorf("adopt %s: %w", f.Path, err)
	}
	if o.newMark = ""; len(stored) == 0 {
		return false, f.RemoveMark()
	}
	return true, nil
}

// AdoptFolder has the sink write to whatever is at its path from now on. It returns that path, if it was not the sink's folder.
// Only a Resync makes such a folder whole.
func (o *Outbox) AdoptFolder(ctx context.Context) (string, error) {
	o.resyncing = true
	folders, err := o.requireFolder(ctx)
	if _, wrong := errors.AsType[WrongFolder](err); !wrong {
		return "", err
	}
	var mayWork bool // asked first, so that a refusal creates no folder
	if err := o.db.GetContext(ctx, &mayWork, `SELECT `+o.newLease().MayWork); err != nil || !mayWork {
		return "", cmp.Or(err, o.errHeld())
	}
	if adopted, err := o.adopt(ctx, folders.Present, true); !adopted {
		return "", cmp.Or(err, o.errHeld())
	}
	return folders.Present.Path, nil
}

// confirmFolder ends a batch, which counts only if its folder is still at the path, and still the sink's.
func (o *Outbox) confirmFolder(ctx context.Context) (err error) {
	f := FoldersOf(ctx).Present
	if f.Mark == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout) // what was written before a stop still counts
	defer cancel()
	if f.Batches, err = f.CountBatch(ctx); err != nil {
		return o.explain(err)
	}
	counted, err := pg.Select[bool](ctx, o.db, limits, countScript, adoption{Folder: f, Batch: o.newLease()})
	if err != nil {
		return fmt.Errorf("count a batch of pages: %w", err)
	} else if len(counted) == 0 {
		return ErrNotTried
	}
	return nil
}

// explain adds the remedy to an outcome that has one.
func (o *Outbox) explain(outcome error) error {
	if _, wrong := errors.AsType[WrongFolder](outcome); wrong {
		return fmt.Errorf("%w: bring that folder back, or run `poller resync %s` to adopt this one", outcome, o.kind.Name())
	}
	return o.explainGone(outcome)
}
