package download

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rgat/rgat/internal/base/usage"
	"github.com/rgat/rgat/internal/prepare/stage"
)

// Options are data.DownloadOptions.
type Options struct {
	Path, DatasetSize string
	Mirror, MD5       string
	Retries           int
	Progress          io.Writer
}

// Run fetches a data set, or repairs the one that is there.
func Run(ctx context.Context, o Options) error {
	o.Mirror, o.MD5 = cmp.Or(o.Mirror, os.Getenv("RGAT_MIRROR")), cmp.Or(o.MD5, os.Getenv("RGAT_ARCHIVE_MD5"))
	c, err := o.client()
	if err != nil {
		return err
	}
	s, err := stage.Open(ctx, "download", o.Path, o.DatasetSize, o.Progress)
	if err != nil {
		return err
	}
	defer s.Close()
	switch {
	case s.Maker() != "":
		return fmt.Errorf("%s was made by %q, and is not IGBH; remove it, or choose another --path", s.Final, s.Maker())
	case isArchive(o.DatasetSize):
		return c.getArchive(ctx, s, o.DatasetSize, o.Path, o.MD5, o.Progress)
	default:
		return c.getFiles(ctx, s, o.DatasetSize, o.Progress)
	}
}

func (o Options) client() (client, error) {
	c := client{Retries: o.Retries, Pause: 250 * time.Millisecond, Patience: time.Minute}
	if !slices.Contains(sizes, o.DatasetSize) {
		return c, usage.Errorf("--dataset_size must be one of %s, not %q", strings.Join(sizes, ", "), o.DatasetSize)
	}
	if o.Retries < 0 {
		return c, usage.Errorf("--retries must not be negative")
	}
	if sum, err := hex.DecodeString(o.MD5); o.MD5 != "" && (err != nil || len(sum) != 16) {
		return c, usage.Errorf("--md5 (or $RGAT_ARCHIVE_MD5) must be 32 hexadecimal digits, not %q", o.MD5)
	}
	if o.MD5 != "" && !isArchive(o.DatasetSize) {
		return c, usage.Errorf("--md5 (or $RGAT_ARCHIVE_MD5) is for the sizes that come as one archive, and %s does not", o.DatasetSize)
	}
	if o.Mirror != "" {
		var err error
		c.Mirror, err = url.Parse(o.Mirror)
		if err != nil || !isWeb(c.Mirror) {
			return c, usage.Errorf("--mirror (or $RGAT_MIRROR) must be an address that begins with http:// or https://")
		}
	}
	return c, nil
}
