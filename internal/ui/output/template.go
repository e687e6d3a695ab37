package output

import (
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/docker/cli/cli/command/formatter"
	"github.com/docker/cli/templates"

	"github.com/docker-harness/docker-harness/internal/base/text"
)

// fields is a row as a template sees it. The values can have any type, because the row's fields can.
type fields map[string]any

// CheckFormat reports a mistake in the --format template. A command calls it before changing anything.
func CheckFormat[T any](options Options) error {
	if options.Quiet || options.isJSON() || options.IsDefaultTable() {
		return nil
	}
	tmpl, err := parse(options.Format)
	if err != nil {
		return err
	}
	var zero T
	known := fieldsOf(zero, options)
	// Only an unknown field is reported. Another error, such as an index out of range, may be due to the empty row.
	if err := tmpl.Execute(io.Discard, known); err != nil {
		if _, name, unknown := strings.Cut(err.Error(), "map has no entry for key "); unknown {
			names := slices.Sorted(maps.Keys(known))
			return fmt.Errorf("there is no field %s: the fields are %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func parse(format string) (*template.Template, error) {
	format = strings.Trim(strings.TrimPrefix(format, formatter.TableFormatKey), " ")
	tmpl, err := templates.Parse(strings.NewReplacer(`\t`, "\t", `\n`, "\n").Replace(format) + "\n")
	if err != nil {
		return nil, err
	}
	return tmpl.Option("missingkey=error"), nil
}

func printTemplate[T any](w io.Writer, options Options, rows []T) error {
	tmpl, err := parse(options.Format)
	if err != nil {
		return err
	}
	flush := func() error { return nil }
	if formatter.Format(options.Format).IsTable() {
		table := newTabWriter(w)
		w, flush = table, table.Flush
		var zero T
		header := fieldsOf(zero, options)
		for name := range header {
			header[name] = strings.ToUpper(name)
		}
		// As in docker ps, if the template fails on the header, the rows are still printed.
		if template.Must(tmpl.Clone()).Funcs(templates.HeaderFunctions).Execute(w, header) != nil {
			fmt.Fprintln(w)
		}
	}
	for _, row := range rows {
		if err := tmpl.Execute(w, fieldsOf(row, options)); err != nil {
			return err
		}
	}
	return flush()
}

func fieldsOf[T any](row T, options Options) fields {
	all := fields{}
	value := reflect.ValueOf(row)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if field.IsExported() && !field.Anonymous && field.Tag.Get("json") != "-" {
			all[field.Name] = printable(value.FieldByIndex(field.Index))
		}
	}
	if id, ok := all["ID"].(string); ok {
		all["ID"] = options.ID(id)
	}
	return all
}

// printable returns a value that is safe to print. A nil pointer or a zero time means "unknown", and is left blank.
func printable(v reflect.Value) any {
	if t, ok := v.Interface().(time.Time); ok {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	switch v.Kind() {
	case reflect.Pointer:
		// A list that is missing is an empty list, so that a template can range over it.
		if v.IsNil() && v.Type().Elem().Kind() == reflect.Slice {
			return []any{}
		}
		if v.IsNil() {
			return ""
		}
		return printable(v.Elem())
	case reflect.String:
		return text.EscapeLine(v.String())
	case reflect.Struct:
		return fieldsOf(v.Interface(), Options{NoTrunc: true})
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = printable(v.Index(i))
		}
		return items
	case reflect.Map:
		entries := fields{}
		for key, entry := range v.Seq2() {
			entries[text.EscapeLine(key.String())] = printable(entry)
		}
		return entries
	default:
		return v.Interface()
	}
}
