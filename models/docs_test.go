package models_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func examples(t *testing.T, page, language string) []string {
	text, err := os.ReadFile("../docs/" + page)
	require.NoError(t, err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	require.NotEmpty(t, blocks)
	return blocks
}

func TestTheManualsExamplesCompile(t *testing.T) {
	for _, text := range examples(t, "reference/project.md", "yaml") {
		require.NotEmpty(t, load(t, fstest.MapFS{"tideline.yaml": file(text)}).Sources)
	}
	for _, sql := range append(examples(t, "guide/modelling.md", "sql"), examples(t, "reference/sql.md", "sql")...) {
		files := shop(t)
		files["tideline.yaml"] = file(strings.Replace(string(files["tideline.yaml"].Data), "ship_by: timestamp", `lines: "struct(sku text, price decimal(8,2))[]"`, 1))
		files["models/ads_x.sql"] = file(sql)
		require.GreaterOrEqual(t, load(t, files).Table("ads_x").Time, 0, sql)
	}
}
