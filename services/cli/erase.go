package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tideline-data/tideline/internal/base/api"
	"github.com/tideline-data/tideline/internal/base/diag"
	"github.com/tideline-data/tideline/internal/base/retry"
	"github.com/tideline-data/tideline/services/internal/erasure"
)

var _ = register(newErase, newErasures)

// mostErasedBytes is the size of the largest request.
const mostErasedBytes = 1 << 20

func newErase() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase COLUMN=VALUE…",
		Short: "Take a person's rows out of every store",
		Long: "Removes the rows that have any of the values, from every source and dimension with that column, and returns\n" +
			"when no store of Tideline's can give them back. It computes the speed layer again, so give many values at once.",
		Example: "  tideline erase buyer_id=1042 email=ann@example.org --dry-run\n  tideline erase --values-file requests.txt --yes",
	}
	client, asJSON, consent := clientFlags(cmd), jsonFlag(cmd), removalFlags(cmd)
	file := cmd.Flags().String("values-file", "", "a file with a COLUMN=VALUE on each line, or - for standard input")
	all := cmd.Flags().Bool("all", false, "allow values that every row has")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values, err := erasedValues(cmd, args, *file)
		if err != nil {
			return err
		}
		record, err := consent.erase(cmd, *client, erasure.Request{Values: values, All: *all, Background: true})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, record)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\nOut of reach:\n  %s\n", describeErasure(record), strings.Join(record.Unreachable, "\n  "))
		return err
	}
	return cmd
}

func erasedValues(cmd *cobra.Command, pairs []string, file string) (map[string][]string, error) {
	if file != "" {
		lines, err := readPairs(cmd.InOrStdin(), file)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, lines...)
	}
	if len(pairs) == 0 {
		return nil, diag.New(diag.Usage, "give what to erase, as COLUMN=VALUE")
	}
	values := map[string][]string{}
	for i, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, diag.New(diag.Usage, "value %d is not of the form COLUMN=VALUE", i+1)
		}
		values[name] = append(values[name], value)
	}
	return values, nil
}

func readPairs(in io.Reader, file string) ([]string, error) {
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer opened.Close() //nolint:errcheck // only read
		in = opened
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(encoding.UTF8Validator)), mostErasedBytes+1))
	if err != nil {
		return nil, diag.New(diag.BadInput, "read %s as UTF-8: %w", file, err)
	} else if len(data) > mostErasedBytes {
		return nil, diag.New(diag.TooLarge, "%s is over 1 MiB", file).WithHint("erase it in parts")
	}
	var pairs []string
	for line := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == '\n' || r == '\r' }) {
		// Nobody sees a space at the end of a line, and with it the value would match nothing.
		if name, value, found := strings.Cut(line, "="); found {
			pairs = append(pairs, strings.TrimSpace(name)+"="+strings.TrimSpace(value))
		} else if strings.TrimSpace(line) != "" {
			pairs = append(pairs, line)
		}
	}
	return pairs, nil
}

// erase shows what an erasure would take, asks, and follows it to its end.
func (c *consent) erase(cmd *cobra.Command, client api.Client, request erasure.Request) (erasure.Record, error) {
	post := func(dryRun bool) (erasure.Record, error) {
		request.DryRun = dryRun
		return api.Post[erasure.Record](cmd.Context(), client, "/v1/erase", request)
	}
	record, err := post(c.dryRun || !c.yes)
	if err == nil && !c.dryRun && !c.yes {
		cmd.PrintErrln(describeErasure(record))
		if err = record.Guard(request.All); err == nil {
			err = c.confirm(cmd, "Erase them, and every copy? This cannot be undone.")
		}
		if err == nil {
			record, err = post(false)
		}
	}
	if err != nil || c.dryRun {
		return record, err
	}
	return followErasure(cmd.Context(), client, record.ID, cmd.ErrOrStderr())
}

func followErasure(ctx context.Context, client api.Client, id string, progress io.Writer) (erasure.Record, error) {
	var watch erasure.Watch
	for shown := ""; ; {
		retry.Sleep(ctx, 200*time.Millisecond)
		r, err := api.Get[erasure.Record](ctx, client, "/v1/erasures/"+id)
		if err != nil {
			return r, diag.New(diag.KindOf(err), "erasure %s is not finished: %w", id, err).
				WithHint("the server goes on with it, after a restart too; tideline wait returns when it is done")
		}
		if err := watch.See(r); err != nil || r.Status == erasure.Done {
			return r, err
		}
		if line := describeProgress(r); line != shown {
			shown = line
			fmt.Fprintln(progress, line)
		}
	}
}

func describeProgress(r erasure.Record) string {
	line := fmt.Sprintf("step %d of %d: %s", r.Step+1, r.Steps, r.Doing)
	if r.Failure != nil {
		line += "; trying again after: " + printable(r.Failure.Message, "")
	}
	return line
}

func describeErasure(r erasure.Record) string {
	verb := "erased"
	if r.DryRun {
		verb = "would erase"
	}
	var lines []string
	for _, t := range r.Tables {
		line := fmt.Sprintf("%s: %s %d of %d rows", t.Name, verb, t.Rows, t.Total)
		if t.Rejects > 0 {
			line += fmt.Sprintf(" and %d rejects", t.Rejects)
		}
		if t.Snapshots > 0 {
			line += fmt.Sprintf("; snapshots: %d", t.Snapshots)
		} else if t.Rows > 0 {
			line += "; days: " + describeDays(t.Days)
		}
		if t.Replayed {
			line += "; its models are replayed"
		}
		lines = append(lines, line)
	}
	if r.Rows+r.Rejects == 0 {
		lines = append(lines, "no row matches")
	}
	return strings.Join(lines, "\n")
}

func newErasures() *cobra.Command {
	cmd := &cobra.Command{Use: "erasures", Short: "List the erasures, with their counts and progress", Args: cobra.NoArgs}
	client, asJSON := clientFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		list, err := api.Get[erasure.Records](cmd.Context(), *client, "/v1/erasures")
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, list)
		}
		var lines []string
		for _, r := range list.Erasures {
			if r.Status != erasure.Done {
				r.Status = describeProgress(r)
			}
			lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%d\t%d\t%d\t%s",
				r.ID, r.At.Format(time.DateTime), printable(strings.Join(r.Columns, ", "), ""), r.Values, r.Rows, r.Rejects, r.Status))
		}
		return printListing(cmd, "no erasures", "ID\tTIME\tCOLUMNS\tVALUES\tROWS\tREJECTS\tSTATUS", lines)
	}
	return cmd
}
