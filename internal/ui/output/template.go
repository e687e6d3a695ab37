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

// fields is a row as a template sees it. A template takes values of every type.
type fields map[string]any

// Check finds a mistake in a template before the command has changed anything.
func Check[T any](options Options) error {
	if options.Quiet || options.isJSON() || options.ForPeople() {
		return nil
	}
	tmpl, err := parse(options.Format)
	if err != nil {
		return err
	}
	var zero T
	known := fieldsOf(zero, options)
	// Other errors, such as an index out of range, may come only of the row being empty.
	if err := tmpl.Execute(io.Discard, known); err != nil {
		if _, name, unknown := strings.Cut(err.Error(), "map has no entry for key "); unknown {
			return fmt.Errorf("there is no field %s: the fields are %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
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
		// As in docker ps, a template that only makes sense for a row loses its heading and nothing else.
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
			all[field.Name] = shown(value.FieldByIndex(field.Index))
		}
	}
	if id, ok := all["ID"].(string); ok {
		all["ID"] = options.ID(id)
	}
	return all
}

// shown makes a field safe to print. An unknown figure is blank.
func shown(v reflect.Value) any {
	if t, ok := v.Interface().(time.Time); ok {
		if t.IsZero() {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return ""
		}
		return shown(v.Elem())
	case reflect.String:
		return text.Line(v.String())
	case reflect.Struct:
		return fieldsOf(v.Interface(), Options{NoTrunc: true})
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = shown(v.Index(i))
		}
		return items
	case reflect.Map:
		entries := fields{}
		for key, entry := range v.Seq2() {
			entries[text.Line(key.String())] = shown(entry)
		}
		return entries
	default:
		return v.Interface()
	}
}
