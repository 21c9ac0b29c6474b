package table

import (
	"encoding/base64"
	"encoding/binary"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
)

// durationUnits has an entry for each leaf, which is 0 unless it is a duration. Parquet stores those as plain
// integers, and only the Arrow schema in its metadata has their unit.
func (p *parquetFile) durationUnits(leaves int) (units []time.Duration) {
	defer func() {
		if recover() != nil || len(units) != leaves { // there is no Arrow schema, or it is not this file's
			units = make([]time.Duration, leaves)
		}
	}()
	// These are from Arrow's Message.fbs and Schema.fbs.
	const prefix, messageHeader, schemaFields, fieldTypeName, fieldType, fieldChildren, durationUnit, duration = 8, 8, 6, 8, 10, 14, 4, 18
	text, _ := p.Lookup("ARROW:schema")
	encoded, _ := base64.StdEncoding.DecodeString(text)
	if len(encoded) < prefix {
		return nil
	}
	encoded = encoded[prefix:]
	member := func(of flatbuffers.Table, slot flatbuffers.VOffsetT) (found flatbuffers.Table) {
		of.Union(&found, flatbuffers.UOffsetT(of.Offset(slot)))
		return found
	}
	var walk func(parent flatbuffers.Table, slot flatbuffers.VOffsetT) int
	visits := 0
	walk = func(parent flatbuffers.Table, slot flatbuffers.VOffsetT) (children int) {
		list := flatbuffers.UOffsetT(parent.Offset(slot))
		for ; list != 0 && children < parent.VectorLen(list) && visits < 2*len(p.Metadata().Schema); children++ {
			visits++
			field := flatbuffers.Table{Bytes: encoded, Pos: parent.Indirect(parent.Vector(list) + flatbuffers.UOffsetT(4*children))}
			if field.GetByteSlot(fieldTypeName, 0) == duration {
				details := member(field, fieldType)
				units = append(units, []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}[details.GetInt16Slot(durationUnit, 1)])
			} else if walk(field, fieldChildren) == 0 {
				units = append(units, 0)
			}
		}
		return children
	}
	walk(member(flatbuffers.Table{Bytes: encoded, Pos: flatbuffers.GetUOffsetT(encoded)}, messageHeader), schemaFields)
	return units
}

// countSeconds reads a time of day or a duration as seconds, as its text in CSV is read. The unit is from durationUnits.
func (l *leaf) countSeconds(stored *format.SchemaElement, unit time.Duration) {
	if clock, isClock := stored.LogicalType.Value.(*format.TimeType); isClock && clock.Unit.Value != nil {
		unit = clock.Unit.Value.Duration()
	}
	if unit > 0 && l.field.Kind == Int {
		l.divideBy(float64(time.Second / unit))
	}
	if stored.ConvertedType.Valid && stored.ConvertedType.V == deprecated.Interval && l.fixedLength == 12 {
		l.field.Kind, l.field.Bits, l.convert = Float, 64, func(c *Column, v encoding.Values, from, to int) {
			for ; from < to; from++ { // months of 30 days, days and milliseconds
				part := func(i int) float64 { return float64(binary.LittleEndian.Uint32(l.bytesAt(v, from)[4*i:])) }
				c.Floats = append(c.Floats, (30*part(0)+part(1))*secondsPerDay+part(2)/1e3)
			}
		}
	}
}
