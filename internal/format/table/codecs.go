package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// unpacker unpacks pages, and unlike the Parquet library's codecs stops at the size that a page's header gives.
type unpacker struct {
	block  []byte
	stream bytes.Buffer
	gzip   gzip.Reader
	zstd   *zstd.Decoder
}

// unpack requires just that size. What it returns is valid until the next call.
func (u *unpacker) unpack(codec format.CompressionCodec, packed []byte, size int) (content []byte, err error) {
	const bestBlockRatio = 256 // LZ4's; Snappy's is lower
	switch codec {
	case format.Uncompressed:
		return packed, nil
	case format.Snappy, format.Lz4Raw:
		if size < 0 || size > bestBlockRatio*len(packed) {
			return nil, errOtherSize
		}
		u.block = slices.Grow(u.block[:0], size)[:size]
		content, err = unpackBlock(codec, packed, u.block)
	default:
		content, err = u.unpackStream(codec, bytes.NewReader(packed), size)
	}
	if err == nil && len(content) != size {
		err = errOtherSize
	}
	return content, err
}

func unpackBlock(codec format.CompressionCodec, packed, into []byte) ([]byte, error) {
	if codec == format.Lz4Raw {
		n, err := lz4.UncompressBlock(packed, into)
		return into[:n], err
	}
	if size, _ := binary.Uvarint(packed); size != uint64(len(into)) {
		return nil, errOtherSize
	}
	return snappy.Decode(into, packed)
}

func (u *unpacker) unpackStream(codec format.CompressionCodec, packed io.Reader, size int) (content []byte, err error) {
	var source io.Reader
	switch codec {
	case format.Gzip:
		source, err = &u.gzip, u.gzip.Reset(packed)
	case format.Brotli:
		source = brotli.NewReader(packed)
	case format.Zstd:
		if u.zstd == nil {
			if u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(widestZstdWindow)); err != nil {
				return nil, err
			}
		}
		source, err = u.zstd, u.zstd.Reset(packed)
	default:
		err = fmt.Errorf("its compression, %v, is none of Snappy, gzip, Zstandard, Brotli and raw LZ4", codec)
	}
	if err != nil {
		return nil, err
	}
	u.stream.Reset()
	_, err = u.stream.ReadFrom(io.LimitReader(source, int64(size)+1))
	return u.stream.Bytes(), err
}
