package data

import (
	"context"
	"io"

	"github.com/rgat/rgat/internal/prepare/download"
)

// DownloadOptions names one of IGBH's sizes, and where to get it.
type DownloadOptions struct {
	// The data set is written to <Path>/<DatasetSize>/processed.
	Path string
	// DatasetSize is tiny, small, medium, large or full.
	DatasetSize string
	// Mirror is an http or https address that has the publishers' paths below it. With one, no other
	// server is asked. The default is $RGAT_MIRROR.
	Mirror string
	// MD5 replaces the published checksum of tiny, small or medium, for an archive that was packed anew.
	// The default is $RGAT_ARCHIVE_MD5.
	MD5 string
	// Retries is how many attempts in a row may bring no new byte; the command line gives 14.
	Retries  int
	Progress io.Writer
}

// Download fetches a data set, without seeds. A run that fails or is killed leaves no data set, and
// the next one goes on where it stopped. It also repairs a data set whose files are missing or cut short.
func Download(ctx context.Context, o DownloadOptions) error {
	return download.Run(ctx, download.Options(o))
}
