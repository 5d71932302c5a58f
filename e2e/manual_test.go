package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tideline-data/tideline/e2e/internal/harness"
)

func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/guide/tutorial.md")
	require.NoError(t, err)
	harness.RunPage(t, string(page))
}

// The recipe that needs psql is run with PostgreSQL's other clients.
func TestRecipes(t *testing.T) {
	t.Parallel()
	for title, recipe := range harness.Recipes(t, "../docs/recipes.md") {
		if !strings.Contains(recipe, "psql") {
			t.Run(title, func(t *testing.T) {
				t.Parallel()
				harness.RunPage(t, recipe)
			})
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../docs/*/*.md"} {
		pages, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			text, err := os.ReadFile(page)
			require.NoError(t, err)
			for _, match := range link.FindAllStringSubmatch(string(text), -1) {
				target, heading := page, match[2]
				if match[1] != "" {
					target = filepath.Join(filepath.Dir(page), match[1])
				}
				if _, err := os.Stat(target); assert.NoError(t, err, page) && heading != "" {
					linked, err := os.ReadFile(target)
					require.NoError(t, err)
					slugs := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(linked)), ""), " ", "-")
					assert.True(t, strings.Contains(slugs, "#-"+heading+"\n"), "%s has the link %s", page, match[0])
				}
			}
		}
	}
}
