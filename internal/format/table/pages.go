package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/rgat/rgat/internal/base/reuse"
)

// maxPageBytes bounds a page whatever the memory.
const maxPageBytes = 1 << 30

// pageDecoder reads Parquet pages with the library's decoders. Those allocate whatever a page claims, so it first
// checks every count. It panics on a length past a page's end, as they may.
type pageDecoder struct {
	// limit is the most bytes that a page may take, packed, unpacked or decoded.
	limit  int64
	header *bufio.Reader
	stored []byte
	unpacker
}

// page is a decoded page.
type page struct {
	// count includes the nulls. definitions is empty if there are none, and repetitions if the column is no list.
	count                    int
	repetitions, definitions []byte
	// The values that are not null are in values, or as positions in the dictionary if indexed is set.
	values  encoding.Values
	indexes []int32
	indexed bool
}

func (p *page) size() int {
	data, offsets := p.values.Data()
	return cap(p.repetitions) + cap(p.definitions) + cap(data) + 4*cap(offsets) + 4*cap(p.indexes)
}

var (
	errOtherSize     = errors.New("it unpacks to another size than its header gives")
	errClaimsTooMuch = errors.New("its content claims more than its header does")
	errTooFew        = errors.New("it holds fewer values than its header gives")
	errPastLimit     = errors.New("write the file with smaller pages and row groups")
)

func (c *pageDecoder) allow(bytes int64) error {
	if bytes <= c.limit {
		return nil
	}
	remedy := ""
	if c.limit < maxPageBytes {
		remedy = "raise --memory_limit, or "
	}
	return fmt.Errorf("it takes %s at once, and may take %s; %s%w",
		humanize.Bytes(uint64(bytes)), humanize.Bytes(uint64(c.limit)), remedy, errPastLimit)
}

// readHeader returns the header of the page at a position, and the page's body.
func (c *pageDecoder) readHeader(content io.ReaderAt, at, end int64, chunk *format.ColumnMetaData) (*format.PageHeader, *io.SectionReader, error) {
	rest := io.NewSectionReader(content, at, end-at)
	if c.header == nil {
		c.header = bufio.NewReaderSize(nil, 256)
	}
	c.header.Reset(rest)
	h := new(format.PageHeader)
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(c.header)).Decode(h); err != nil {
		return nil, nil, err
	}
	read, _ := rest.Seek(0, io.SeekCurrent)
	at += read - int64(c.header.Buffered())
	values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues)
	// A dictionary may hold values that the column does not use, but no fewer than a byte each.
	if h.CompressedPageSize < 0 || at+int64(h.CompressedPageSize) > end || int64(h.UncompressedPageSize) > chunk.TotalUncompressedSize ||
		int64(values) > chunk.NumValues || h.DictionaryPageHeader.V.NumValues > h.UncompressedPageSize {
		return nil, nil, errors.New("it claims more than its column holds")
	}
	return h, io.NewSectionReader(content, at, int64(h.CompressedPageSize)), nil
}

// decode reads a data page or a dictionary into the memory that a page has.
func (c *pageDecoder) decode(into *page, h *format.PageHeader, body *io.SectionReader, of *leaf, codec format.CompressionCodec) error {
	v1, v2 := h.DataPageHeader.V, h.DataPageHeaderV2.V
	count, encoded := v1.NumValues, v1.Encoding
	switch h.Type {
	case format.DataPageV2:
		count, encoded = v2.NumValues, v2.Encoding
	case format.DictionaryPage:
		count, encoded = h.DictionaryPageHeader.V.NumValues, format.Plain
	}
	if count < 0 {
		return errClaimsTooMuch
	}
	if err := c.allow(max(body.Size(), int64(h.UncompressedPageSize), int64(count)*int64(max(8, of.fixedLength)))); err != nil {
		return err
	}
	c.stored = reuse.Resized(c.stored, int(body.Size()))
	if _, err := io.ReadFull(body, c.stored); err != nil {
		return err
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(c.stored) {
		return errors.New("its checksum is wrong")
	}

	data := c.stored
	var levels [2][]byte
	if h.Type == format.DataPageV2 {
		for i, length := range []int32{v2.RepetitionLevelsByteLength, v2.DefinitionLevelsByteLength} {
			levels[i], data = data[:length], data[length:]
		}
		if v2.IsCompressed.Valid && !v2.IsCompressed.V || len(data) == 0 {
			codec = format.Uncompressed
		}
	}
	data, err := c.unpack(codec, data, int(h.UncompressedPageSize)-len(levels[0])-len(levels[1]))
	if err != nil {
		return err
	}
	into.count = int(count)
	for i, decoded := range []*[]byte{&into.repetitions, &into.definitions} {
		highest := [2]int{of.MaxRepetitionLevel(), of.MaxDefinitionLevel()}[i]
		if *decoded = (*decoded)[:0]; highest == 0 || h.Type == format.DictionaryPage {
			continue
		}
		if h.Type == format.DataPage {
			if used := [2]format.Encoding{v1.RepetitionLevelEncoding, v1.DefinitionLevelEncoding}[i]; used != format.RLE {
				return fmt.Errorf("its levels are in the encoding %v, and only RLE is read", used)
			}
			length := binary.LittleEndian.Uint32(data)
			levels[i], data = data[4:][:length], data[4:][length:]
		}
		if run, read := binary.Uvarint(levels[i]); i == 1 && run == uint64(count)<<1 && read == len(levels[i])-1 && int(levels[i][read]) == highest {
			continue // one run says that no value is null
		}
		width := bits.Len(uint(highest))
		if !runsFit(levels[i], width, count) {
			return errClaimsTooMuch
		}
		if *decoded, err = (&rle.Encoding{BitWidth: width}).DecodeLevels(*decoded, levels[i]); err != nil {
			return err
		}
		if len(*decoded) < into.count {
			return errTooFew
		}
		*decoded = (*decoded)[:count]
	}
	present := into.count
	if len(into.definitions) > 0 {
		if present = bytes.Count(into.definitions, []byte{byte(of.MaxDefinitionLevel())}); present == into.count {
			into.definitions = into.definitions[:0]
		}
	}
	if present == 0 {
		return nil
	}
	if err := c.checkValues(data, encoded, count); err != nil {
		return err
	}
	return into.decodeValues(data, encoded, of, present)
}

func (p *page) decodeValues(data []byte, encoded format.Encoding, of *leaf, present int) (err error) {
	p.indexed = encoded == format.RLEDictionary || encoded == format.PlainDictionary //nolint:staticcheck // older files have it
	var held int
	if p.indexed {
		p.indexes, err = parquet.RLEDictionary.DecodeInt32(p.indexes, data)
		if held = len(p.indexes); len(data) == 1 && data[0] == 0 { // positions of no bits, for a dictionary of one value
			p.indexes, held = append(p.indexes, make([]int32, present)...), present
		}
	} else {
		memory, offsets := p.values.Data()
		p.values, err = of.physical.Decode(of.physical.NewValues(memory[:0], offsets[:0]), data, parquet.LookupEncoding(encoded))
		held = of.count(p.values)
	}
	if err == nil && held < present {
		return errTooFew
	}
	return err
}

// checkValues holds each encoding that states counts of its own to the page's.
func (c *pageDecoder) checkValues(data []byte, encoding format.Encoding, values int32) error {
	if len(data) == 0 {
		return nil
	}
	fits := true
	switch encoding {
	case format.RLEDictionary, format.PlainDictionary: //nolint:staticcheck // older files have it
		fits = runsFit(data[1:], int(data[0]), values)
	case format.RLE: // of booleans, after a length
		fits = runsFit(data[4:], 1, values)
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray:
		_, fits = skipDeltas(data, values)
	case format.DeltaByteArray: // the lengths of the prefixes, then those of the suffixes
		var suffixes []byte
		suffixes, fits = skipDeltas(data, values)
		if fits {
			_, fits = skipDeltas(suffixes, values)
		}
		if fits {
			return c.allow(int64(parquet.DeltaByteArray.EstimateDecodeByteArraySize(data)))
		}
	case format.Plain, format.ByteStreamSplit: // these are as long as their values
	default:
		return fmt.Errorf("its values are in the encoding %v, which is not read", encoding)
	}
	if !fits {
		return errClaimsTooMuch
	}
	return nil
}

// skipDeltas returns what follows integers that are packed as differences, if there are no more than the given number.
func skipDeltas(data []byte, values int32) (rest []byte, fits bool) {
	next := func() uint64 {
		number, read := binary.Uvarint(data)
		data = data[max(read, 0):]
		return number
	}
	perBlock, miniBlocks, count := next(), next(), next()
	next() // the first value
	if count > uint64(max(values, 0)) || miniBlocks == 0 || perBlock < miniBlocks || perBlock > 1<<20 {
		return nil, false
	}
	perMiniBlock := int(perBlock / miniBlocks)
	for left := int(count) - 1; left > 0; {
		next() // the least difference
		if uint64(len(data)) < miniBlocks {
			return nil, false
		}
		widths := data[:miniBlocks]
		data = data[miniBlocks:]
		for i := 0; i < len(widths) && left > 0; i++ {
			data = data[min(perMiniBlock*int(widths[i])/8, len(data)):]
			left -= perMiniBlock
		}
	}
	return data, true
}

// runsFit reports whether runs of values of a width in bits hold no more than the given number, and some padding.
func runsFit(runs []byte, width int, values int32) bool {
	const padding = 1 << 16
	for left := uint64(max(values, 0)) + padding; len(runs) > 0; {
		head, read := binary.Uvarint(runs)
		if read <= 0 {
			break // the library names this
		}
		count, bytes := min(head>>1, 1<<32), uint64(width+7)/8
		if packed := head&1 == 1; packed {
			count, bytes = 8*count, count*uint64(width)
		} else if count == 0 {
			bytes = 0
		}
		if count > left {
			return false
		}
		left, runs = left-count, runs[min(uint64(read)+bytes, uint64(len(runs))):]
	}
	return true
}
