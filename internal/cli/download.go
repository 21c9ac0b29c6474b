package cli

import (
	"github.com/spf13/cobra"

	"github.com/rgat/rgat/data"
	"github.com/rgat/rgat/internal/prepare/download"
)

func newDownload() *cobra.Command {
	var o data.DownloadOptions
	cmd := &cobra.Command{
		Use:   "download",
		Short: "Download IGBH, the benchmark's graph",
		Long: `Fetch IGBH, check it, and unpack it. Full takes 2.2 TB. Run the same command again to continue after
an interruption, or to fix files that are missing or cut short, also after another tool.
IGBH comes without seeds: split-seeds makes them.`,
		Example: `  rgat download --dataset tiny
  rgat download --dataset full --path /igbh --mirror https://mirror.example.org/igbh`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Progress = cmd.ErrOrStderr()
			return printFolder(cmd, o.Path, o.DatasetSize, data.Download(cmd.Context(), o))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Path, "path", defaultDataPath(), pathHelp)
	flags.StringVar(&o.DatasetSize, "dataset_size", "tiny", "tiny, small, medium, large or full")
	flags.StringVar(&o.Mirror, "mirror", "", "the URL of a server that has the same paths as the publishers' (default $RGAT_MIRROR)")
	flags.Lookup("mirror").Annotations = map[string][]string{takesURL: {"true"}}
	flags.StringVar(&o.MD5, "md5", "", "the checksum of an archive that you have repacked (default $RGAT_ARCHIVE_MD5, or else the published one)")
	flags.IntVar(&o.Retries, "retries", download.DefaultRetries, "give up after this many retries without progress")
	return cmd
}
