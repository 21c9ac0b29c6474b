package table

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"
)

// leaf is a Parquet column of primitive values. In a list, it is read as a List.
type leaf struct {
	*parquet.Column
	field partField
	// An entry whose definition level is below listLevel is a null list, and one below itemLevel is an empty one.
	listLevel, itemLevel byte
	// physical is the stored type, and fixedLength the size of a value of a type that has one.
	physical    parquet.Type
	fixedLength int
	// convert appends some of the stored values to a column of the leaf's kind.
	convert func(into *Column, values encoding.Values, from, to int)
}

// count is the number of decoded values.
func (l *leaf) count(values encoding.Values) int {
	data, offsets := values.Data()
	switch l.physical.Kind() {
	case parquet.Boolean:
		return 8 * len(data)
	case parquet.Int32, parquet.Float:
		return len(data) / 4
	case parquet.Int96:
		return len(data) / 12
	case parquet.ByteArray:
		return len(offsets) - 1
	case parquet.FixedLenByteArray:
		return len(data) / l.fixedLength
	default:
		return len(data) / 8
	}
}

func appendAs[To, From int32 | uint32 | int64 | float32 | float64](into []To, values []From) []To {
	into = slices.Grow(into, len(values))
	added := into[len(into):][:len(values)]
	for i, value := range values {
		added[i] = To(value)
	}
	return into[:len(into)+len(values)]
}

// setType chooses the leaf's kind. fitsInt64 says that an unsigned column has no value past the largest int64.
func (l *leaf) setType(stored format.Type, fixedLength int, fitsInt64 bool) {
	f := &l.field
	switch stored {
	case format.Boolean:
		l.physical, f.Kind = parquet.BooleanType, Bool
		l.convert = func(c *Column, v encoding.Values, from, to int) {
			for i, packed := from, v.Boolean(); i < to; i++ {
				c.Ints = append(c.Ints, int64(packed[i/8]>>(i%8)&1))
			}
		}
	case format.Int32:
		l.physical, f.Kind = parquet.Int32Type, Int
		l.convert = func(c *Column, v encoding.Values, from, to int) { c.Ints = appendAs(c.Ints, v.Int32()[from:to]) }
	case format.Int64:
		l.physical, f.Kind = parquet.Int64Type, Int
		l.convert = func(c *Column, v encoding.Values, from, to int) { c.Ints = append(c.Ints, v.Int64()[from:to]...) }
	case format.Int96: // Spark's timestamp: nanoseconds, then the Julian day
		l.physical, f.Kind = parquet.Int96Type, Time
		l.convert = func(c *Column, v encoding.Values, from, to int) {
			const firstOf1970 = 2440588
			for _, words := range v.Int96()[from:to] {
				c.Ints = append(c.Ints, (int64(words[2])-firstOf1970)*secondsPerDay*1e6+(int64(words[1])<<32|int64(words[0]))/1e3)
			}
		}
	case format.Float:
		l.physical, f.Kind, f.Bits = parquet.FloatType, Float, 32
		l.convert = func(c *Column, v encoding.Values, from, to int) { c.Floats = appendAs(c.Floats, v.Float()[from:to]) }
	case format.Double:
		l.physical, f.Kind, f.Bits = parquet.DoubleType, Float, 64
		l.convert = func(c *Column, v encoding.Values, from, to int) { c.Floats = append(c.Floats, v.Double()[from:to]...) }
	case format.FixedLenByteArray:
		l.physical, l.fixedLength = parquet.FixedLenByteArrayType(fixedLength), fixedLength
		l.spellBytes(func(text, value []byte) []byte {
			if !slices.ContainsFunc(value, func(c byte) bool { return !isPlain(c) }) && len(value) <= 4 { // a code such as DE or USD
				return append(text, value...)
			}
			return hex.AppendEncode(text, value)
		})
	default:
		l.physical, l.convert = parquet.ByteArrayType, appendStrings
	}
	if annotation := l.Type().LogicalType(); annotation != nil {
		l.annotate(annotation.Value, stored, fitsInt64)
	}
}

// annotate applies a logical type, unless it does not suit the stored one.
func (l *leaf) annotate(logical format.LogicalTypeValue, stored format.Type, fitsInt64 bool) {
	f, plain := &l.field, l.convert
	isInt := f.Kind == Int
	// scale turns whole units into microseconds.
	scale := func(unit time.Duration) {
		f.Kind, l.convert = Time, func(c *Column, v encoding.Values, from, to int) {
			plain(c, v, from, to)
			for i := len(c.Ints) - (to - from); i < len(c.Ints); i++ {
				if unit < time.Microsecond {
					c.Ints[i] /= int64(time.Microsecond / unit)
				} else {
					c.Ints[i] *= int64(unit / time.Microsecond)
				}
			}
		}
	}
	switch logical := logical.(type) {
	case *format.NullType:
		f.untyped = true
	case *format.DateType:
		if isInt {
			scale(secondsPerDay * time.Second)
		}
	case *format.TimestampType:
		if isInt && logical.Unit.Value != nil {
			scale(logical.Unit.Value.Duration())
		}
	case *format.IntType:
		switch {
		case !logical.IsSigned && stored == format.Int32:
			l.convert = func(c *Column, v encoding.Values, from, to int) { c.Ints = appendAs(c.Ints, v.Uint32()[from:to]) }
		case !logical.IsSigned && stored == format.Int64 && !fitsInt64:
			f.Kind, l.convert = Text, func(c *Column, v encoding.Values, from, to int) {
				for _, value := range v.Uint64()[from:to] {
					c.endText(strconv.AppendUint(c.Bytes, value, 10))
				}
			}
		}
	case *format.Float16Type:
		if l.fixedLength == 2 {
			f.Kind, f.Bits, l.convert = Float, 16, func(c *Column, v encoding.Values, from, to int) {
				for data, _ := v.Data(); from < to; from++ {
					c.Floats = append(c.Floats, float64(float16.Frombits(binary.LittleEndian.Uint16(data[2*from:])).Float32()))
				}
			}
		}
	case *format.UUIDType:
		if l.fixedLength == len(uuid.UUID{}) {
			l.spellBytes(func(text, value []byte) []byte { return append(text, uuid.UUID(value).String()...) })
		}
	case *format.DecimalType:
		l.setDecimal(int(logical.Scale), int(logical.Precision))
	}
}

// setDecimal keeps whole decimals exact, as they are often a database's keys.
func (l *leaf) setDecimal(scale, precision int) {
	const int64Digits = 18
	f, divisor := &l.field, math.Pow10(scale)
	// Bytes hold two's complement, with the highest first.
	whole := func(value []byte) *big.Int {
		const mostBytes = 32 // Arrow's widest
		value = value[max(0, len(value)-mostBytes):]
		number := new(big.Int).SetBytes(value)
		if len(value) > 0 && value[0] >= 0x80 {
			number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		return number
	}
	switch {
	case f.Kind == Int && scale != 0:
		l.divideBy(divisor)
	case f.Kind != Text:
	case scale != 0:
		f.Kind, f.Bits, l.convert = Float, 64, func(c *Column, v encoding.Values, from, to int) {
			for ; from < to; from++ {
				value, _ := whole(l.bytesAt(v, from)).Float64()
				c.Floats = append(c.Floats, value/divisor)
			}
		}
	case precision <= int64Digits:
		f.Kind, l.convert = Int, func(c *Column, v encoding.Values, from, to int) {
			for ; from < to; from++ {
				c.Ints = append(c.Ints, whole(l.bytesAt(v, from)).Int64())
			}
		}
	default:
		l.spellBytes(func(text, value []byte) []byte { return whole(value).Append(text, 10) })
	}
}

// divideBy turns a leaf of integers into one of floats.
func (l *leaf) divideBy(divisor float64) {
	plain := l.convert
	l.field.Kind, l.field.Bits, l.convert = Float, 64, func(c *Column, v encoding.Values, from, to int) {
		plain(c, v, from, to)
		for _, value := range c.Ints {
			c.Floats = append(c.Floats, float64(value)/divisor)
		}
		c.Ints = c.Ints[:0]
	}
}

func (l *leaf) bytesAt(v encoding.Values, i int) []byte {
	data, offsets := v.Data()
	if l.fixedLength > 0 {
		return data[i*l.fixedLength:][:l.fixedLength]
	}
	return data[offsets[i]:offsets[i+1]]
}

func (l *leaf) spellBytes(spell func(text, value []byte) []byte) {
	l.convert = func(c *Column, v encoding.Values, from, to int) {
		for ; from < to; from++ {
			c.endText(spell(c.Bytes, l.bytesAt(v, from)))
		}
	}
}

// endText takes the column's Bytes with one more value appended.
func (c *Column) endText(extended []byte) {
	c.Spans, c.Bytes = append(c.Spans, Span{uint32(len(c.Bytes)), uint32(len(extended))}), extended
}

// appendStrings trims text as cells of CSV are, and spells in hexadecimal what is not UTF-8, such as a binary key.
func appendStrings(c *Column, v encoding.Values, from, to int) {
	data, offsets := v.ByteArray()
	offsets = offsets[from : to+1]
	all := data[offsets[0]:offsets[to-from]]
	allValid, shift := utf8.Valid(all), uint32(len(c.Bytes))-offsets[0]
	c.Bytes = append(c.Bytes, all...)
	for i, end := range offsets[1:] {
		switch value := data[offsets[i]:end]; {
		case len(value) == 0 || allValid && isPlain(value[0]) && isPlain(value[len(value)-1]):
			c.Spans = append(c.Spans, Span{offsets[i] + shift, end + shift})
		case utf8.Valid(value):
			c.endText(append(c.Bytes, bytes.TrimSpace(value)...))
		default:
			c.endText(hex.AppendEncode(c.Bytes, value))
		}
	}
}
