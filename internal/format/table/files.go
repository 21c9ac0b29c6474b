package table

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Extensions are those of a table's files, in any letter case.
var Extensions = func() (all []string) {
	for _, form := range []string{".csv", ".tsv", ".jsonl", ".ndjson"} {
		all = append(all, form, form+".gz", form+".zst", form+".bz2", form+".zip")
	}
	return append(all, ".parquet", ".parquet.zip", ".xlsx", ".xlsx.zip", ".zip")
}()

// Forms lists the Extensions briefly, for a message.
const Forms = ".csv, .tsv or .jsonl (also as .gz, .zst or .bz2), .parquet, .xlsx, or a .zip of one such file"

// CutExtension separates a name from whichever of Extensions it has, which it returns in lower case.
func CutExtension(name string) (stem, found string) {
	for _, extension := range Extensions {
		if at := len(name) - len(extension); at >= 0 && strings.EqualFold(name[at:], extension) {
			return name[:at], extension
		}
	}
	return name, ""
}

// noData matches the files that tools and people leave beside a table's parts.
var noData = regexp.MustCompile(`(?i)^[._~]|^(readme|licen[cs]e)(\.(txt|rst))?$|\.(md|crc)$|^(thumbs\.db|desktop\.ini)$`)

// Files lists a table's files in the order of their rows, without reading them: the file itself, or the parts in a
// folder and in its key=value subfolders. It refuses a folder that holds anything else which may be data.
func Files(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	return appendParts(nil, path, 0)
}

func appendParts(parts []string, folder string, depth int) ([]string, error) {
	const deepest = 32
	if depth > deepest {
		return nil, fmt.Errorf("%s lies more than %d partition folders deep, which is the limit", folder, deepest)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if kind := map[string]string{"_delta_log": "Delta", ".hoodie": "Hudi"}[entry.Name()]; kind != "" {
			const remedy = "read it with its own tools, and write its current rows as plain Parquet"
			return nil, fmt.Errorf("%s is a %s table, whose files also hold deleted and outdated rows; %s", folder, kind, remedy)
		}
	}
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return compareNumbered(a.Name(), b.Name()) })
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(folder, entry.Name())
		info, err := os.Stat(path)
		_, extension := CutExtension(name)
		switch {
		case err == nil && info.IsDir() && name[0] != '.' && strings.Index(name, "=") > 0:
			if parts, err = appendParts(parts, path, depth+1); err != nil {
				return nil, err
			}
		case noData.MatchString(name):
		case err != nil:
			return nil, err
		case info.IsDir():
			return nil, fmt.Errorf("%s is a subfolder among a table's parts, but is not named key=value as a partition is; "+
				"move its files up, or move it away", path)
		case extension == "":
			return nil, fmt.Errorf("%s lies among a table's parts, but is none of %s; rename it, or move it away", path, Forms)
		default:
			parts = append(parts, path)
		}
	}
	return parts, nil
}

var digitRuns = regexp.MustCompile(`\d+`)

// compareNumbered puts part.2 before part.10.
func compareNumbered(a, b string) int {
	pad := func(digits string) string { return fmt.Sprintf("%020s", digits) }
	return strings.Compare(digitRuns.ReplaceAllStringFunc(a, pad), digitRuns.ReplaceAllStringFunc(b, pad))
}

// partitionValue is what a folder named key=value says of all the rows below it. An empty value is null.
type partitionValue struct{ name, value string }

func partitionOf(table, file string) (values []partitionValue) {
	unescape := func(text string) string {
		plain, _ := url.PathUnescape(text) // a stray % stands for itself
		return strings.ToValidUTF8(strings.TrimSpace(cmp.Or(plain, text)), "\uFFFD")
	}
	below, _ := filepath.Rel(table, file) // the file was found below the table
	for folder := range strings.SplitSeq(filepath.Dir(below), string(filepath.Separator)) {
		if name, value, found := strings.Cut(folder, "="); found {
			values = append(values, partitionValue{unescape(name), unescape(strings.TrimSuffix(value, "__HIVE_DEFAULT_PARTITION__"))})
		}
	}
	return values
}

// file is a part's content, which is opened anew for each scan.
type file struct {
	path string
	// form is the extension without that of any compression, and member the table's name in a zip archive.
	form, member string
	options      Options
}

func inspect(name string, options Options) (file, error) {
	f := file{path: name, options: options}
	_, extension := CutExtension(name)
	if strings.HasSuffix(extension, ".zip") {
		err := f.withStored(func(stored *io.SectionReader) error {
			archive, err := zip.NewReader(stored, stored.Size())
			if err != nil {
				return unreadable(name, err)
			}
			var members []string
			for _, member := range archive.File {
				if !member.FileInfo().IsDir() && !noData.MatchString(path.Base(member.Name)) {
					members = append(members, member.Name)
				}
			}
			if len(members) == 1 {
				f.member = members[0]
				_, extension = CutExtension(f.member)
			}
			if extension == "" || strings.HasSuffix(extension, ".zip") {
				return fmt.Errorf("%s holds %.100q, and not just one table; unpack it", name, members[:min(len(members), 10)])
			}
			return nil
		})
		if err != nil {
			return f, err
		}
	}
	if extension != "" {
		f.form, _, _ = strings.Cut(extension[1:], ".")
		f.form = "." + f.form
	}
	return f, nil
}

func (f file) withStored(use func(*io.SectionReader) error) error {
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file", f.path)
	}
	opened, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	return use(io.NewSectionReader(opened, 0, info.Size()))
}

func (f file) withMember(use func(content io.Reader, size uint64) error) error {
	return f.withStored(func(stored *io.SectionReader) error {
		if f.member == "" {
			return use(stored, uint64(stored.Size()))
		}
		archive, err := zip.NewReader(stored, stored.Size())
		if err != nil {
			return unreadable(f.path, err)
		}
		at := slices.IndexFunc(archive.File, func(member *zip.File) bool { return member.Name == f.member })
		if at < 0 {
			return changed(f.path)
		}
		content, err := archive.File[at].Open()
		if err != nil {
			return fmt.Errorf("%s: %w; unpack it", f.path, err)
		}
		defer content.Close()
		return use(content, archive.File[at].UncompressedSize64)
	})
}

// withBytes is for the forms that are read out of order. It unpacks a zipped one into memory.
func (f file) withBytes(use func(*io.SectionReader) error) error {
	if f.member == "" {
		return f.withStored(use)
	}
	return f.withMember(func(content io.Reader, size uint64) error {
		if size > uint64(f.options.memory()/4) {
			return fmt.Errorf("%s: %.80q is too large to be read from the archive within --memory_limit; unpack it", f.path, f.member)
		}
		whole, err := io.ReadAll(content)
		if err != nil {
			return unreadable(f.path, err)
		}
		return use(io.NewSectionReader(bytes.NewReader(whole), 0, int64(len(whole))))
	})
}

const widestZstdWindow = 128 << 20 // that of the highest level

// withText decompresses the file, and decodes it by its byte order mark or else by the Encoding.
func (f file) withText(use func(io.Reader) error) error {
	return f.withMember(func(content io.Reader, _ uint64) error {
		stored := bufio.NewReaderSize(content, 64<<10)
		content = stored
		switch start, _ := stored.Peek(10); { // reading meets any error again
		case bytes.HasPrefix(start, []byte("\x1f\x8b")):
			unpacked, err := gzip.NewReader(stored)
			if err != nil {
				return unreadable(f.path, err)
			}
			content = unpacked
		case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")), len(start) > 3 && string(start[1:4]) == "\x2a\x4d\x18":
			unpacked, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(widestZstdWindow))
			if err != nil {
				return err
			}
			defer unpacked.Close()
			content = unpacked
		case bytes.HasPrefix(start, []byte("BZh")) && (bytes.HasSuffix(start, []byte("1AY&SY")) || bytes.HasSuffix(start, []byte("\x17rE8P\x90"))):
			content = bzip2.NewReader(stored)
		}

		text := bufio.NewReaderSize(content, 16) // larger reads pass it by
		start, err := text.Peek(3)
		switch {
		case err != nil && err != io.EOF:
			return unreadable(f.path, err)
		case string(start) == byteOrderMark:
			_, _ = text.Discard(len(start)) // it was peeked at
		case bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
			return use(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
		case f.options.Encoding != "":
			named, err := findEncoding(f.options.Encoding)
			if err != nil {
				return err
			}
			if named != unicode.UTF8 { // whose decoder would replace what is invalid
				return use(named.NewDecoder().Reader(text))
			}
		}
		return use(text)
	})
}

func findEncoding(name string) (encoding.Encoding, error) {
	named, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %.40q is unknown; give a name such as %s", name, encodingExamples)
	}
	return named, nil
}

// keepUTF8 drops the Encoding for a file that is UTF-8 throughout, since it may be meant for another table of the folder.
func (f *file) keepUTF8(ctx context.Context) error {
	if _, err := findEncoding(f.options.Encoding); err != nil {
		return err
	}
	plain := *f
	plain.options.Encoding = ""
	return plain.withText(func(text io.Reader) error {
		valid, block := transform.NewReader(text, encoding.UTF8Validator), make([]byte, 4<<10)
		for ctx.Err() == nil {
			switch n, err := valid.Read(block); {
			case bytes.ContainsAny(block[:n], "\x00\x1b"): // UTF-16 and ISO 2022 can pass for ASCII
				return nil
			case errors.Is(err, io.EOF):
				*f = plain
				return nil
			case err != nil:
				return nil // a scan reports damage
			}
		}
		return context.Cause(ctx)
	})
}

const (
	byteOrderMark    = "\ufeff"
	encodingExamples = "windows-1252, windows-1251, shift_jis or gbk"
)

func unreadable(path string, cause error) error {
	return fmt.Errorf("%s is cut short or damaged (%w); fetch or write it again", path, cause)
}

func changed(path string) error { return fmt.Errorf("%s changed while it was read; try again", path) }
