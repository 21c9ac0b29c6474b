package stage

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/rgat/rgat/internal/base/parallel"
)

// textRecipe begins the recipe of a TextFile, and its digest follows.
const textRecipe = "the text "

// TextFile is a file whose content is at hand.
func TextFile(name string, text []byte) Array {
	return Array{Name: name, Recipe: fmt.Sprintf("%s%x", textRecipe, sha256.Sum256(text)), Text: text, Bytes: int64(len(text))}
}

// holdsText reports whether a file has the content of the TextFile with this recipe.
func holdsText(path, recipe string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return err == nil && recipe == fmt.Sprintf("%s%x", textRecipe, hash.Sum(nil))
}

// Digest identifies a file by all of its content. Times do not: archives and copies fix them or lose them.
// It finds changes, not forgeries, and reads several blocks at once.
func Digest(ctx context.Context, path string) (string, error) {
	const blockBytes, bufferBytes, mostReaders = 16 << 20, 128 << 10, 8
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	blocks := int(info.Size()/blockBytes) + 1
	sums := make([]byte, 8*blocks)
	err = parallel.Try(ctx, min(parallel.Threads(0), mostReaders), blocks, func(_, block int) error {
		hash, buffer := xxhash.New(), make([]byte, min(bufferBytes, info.Size()+1))
		_, err := io.CopyBuffer(hash, io.NewSectionReader(file, int64(block)*blockBytes, blockBytes), buffer)
		binary.LittleEndian.PutUint64(sums[8*block:], hash.Sum64())
		return err
	})
	return fmt.Sprintf("%d bytes, %016x", info.Size(), xxhash.Sum64(sums)), err
}
