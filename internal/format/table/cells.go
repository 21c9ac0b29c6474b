package table

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"
)

// IsBlank is the rule for a missing value in text: an empty cell, or the exact mark that a database, R, pandas or a
// spreadsheet writes. Other spellings, such as the names Nan and Nat, are values.
func IsBlank(cell []byte) bool {
	switch string(cell) {
	case "", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", `\N`, "None", "NaN", "nan", "NaT":
		return true
	}
	return false
}

// MayBeValue reports whether a mark that IsBlank knows is also an ordinary key or class, as NA is for North America.
func MayBeValue(cell []byte) bool { return string(cell) == "NA" || string(cell) == "None" }

// ParseNumber is the rule for a plain number in text: decimal digits with an optional sign, point and exponent, or
// inf. It reads true and false as 1 and 0, and a blank as NaN. Anything else is NaN, and not ok.
func ParseNumber(cell []byte) (value float64, ok bool) {
	if value, length := shortDecimal(cell); length > 0 && length == len(cell) {
		return value, true
	}
	if IsBlank(cell) {
		return math.NaN(), true
	}
	switch string(cell) {
	case "true", "True", "TRUE":
		return 1, true
	case "false", "False", "FALSE":
		return 0, true
	case "inf", "Inf", "+inf", "+Inf", "Infinity":
		return math.Inf(1), true
	case "-inf", "-Inf", "-Infinity":
		return math.Inf(-1), true
	}
	for _, c := range cell { // strconv also reads hexadecimal and underscores, and allocates each error
		if c-'0' > 9 && c != '.' && c != '-' && c != '+' && c|0x20 != 'e' {
			return math.NaN(), false
		}
	}
	value, err := strconv.ParseFloat(unsafe.String(&cell[0], len(cell)), 64)
	if err != nil {
		return math.NaN(), false
	}
	return value, true
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// shortDecimal reads a number of up to 15 digits, without an exponent, from the start of the text. The digits and the
// power of ten are exact as floats, so that one division rounds correctly. length is 0 if there is no such number.
func shortDecimal(text []byte) (value float64, length int) {
	if len(text) == 0 {
		return 0, 0
	}
	start := 0
	if text[0] == '-' {
		start = 1
	}
	var digits int64
	at := start
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		digits = 10*digits + int64(text[at]-'0')
	}
	count, decimals := at-start, 0
	if at < len(text) && text[at] == '.' {
		point := at
		for at++; at < len(text) && text[at]-'0' <= 9; at++ {
			digits = 10*digits + int64(text[at]-'0')
		}
		decimals = at - point - 1
		count += decimals
	}
	if count == 0 || count >= len(powersOfTen) {
		return 0, 0
	}
	return math.Float64frombits(math.Float64bits(float64(digits)/powersOfTen[decimals]) | uint64(start)<<63), at
}

// ParseInt reads a whole number exactly, also as pandas writes one in a column with blanks: 7.0.
func ParseInt(cell []byte) (value int64, ok bool) {
	cell = Key(cell)
	digits := bytes.TrimPrefix(cell, []byte("-"))
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		value = 10*value + int64(c-'0')
	}
	const safeDigits = 18
	switch {
	case len(digits) > safeDigits:
		value, err := strconv.ParseInt(string(cell), 10, 64)
		return value, err == nil
	case len(digits) < len(cell):
		value = -value
	}
	return value, len(digits) > 0
}

// Key is the rule for comparing ids: 7.0 is 7. It returns the id or a prefix of it. Nothing else is changed, so 007
// and 7 differ, as do 1.1 and 1.10.
func Key(id []byte) []byte {
	point := len(id) - 1
	for point > 0 && id[point] == '0' {
		point--
	}
	if point <= 0 || point == len(id)-1 || id[point] != '.' {
		return id
	}
	for at, c := range id[:point] {
		if c-'0' > 9 && (c != '-' || at > 0 || point == 1) {
			return id
		}
	}
	return id[:point]
}
