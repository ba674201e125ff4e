// Package referenceview draws the API reference.
package referenceview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/saltern/saltern/templ/ui"
)

// Path is the page that shows the OpenAPI document.
const Path = "/api-reference"

// Reference is the operations that have one tag.
type Reference struct {
	spec       *huma.OpenAPI
	tag        *huma.Tag
	operations []*huma.Operation
}

// referenceField is a parameter, or a field named by its path within a body.
type referenceField struct {
	name, kind, notes string
	required          bool
}

// NewReference returns the section with a name, or else the first.
func NewReference(spec *huma.OpenAPI, section string) Reference {
	r := Reference{spec: spec, tag: spec.Tags[max(slices.IndexFunc(spec.Tags, func(tag *huma.Tag) bool { return tag.Name == section }), 0)]}
	for _, path := range slices.Sorted(maps.Keys(spec.Paths)) {
		item := spec.Paths[path]
		for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if operation != nil && slices.Contains(operation.Tags, r.tag.Name) {
				r.operations = append(r.operations, operation)
			}
		}
	}
	return r
}

func (r Reference) parameters(operation *huma.Operation) (fields []referenceField) {
	for _, parameter := range operation.Parameters {
		fields = append(fields, referenceField{parameter.Name, r.kindOf(parameter.Schema) + " in the " + parameter.In,
			notesOn(parameter.Schema, parameter.Description), parameter.Required})
	}
	return fields
}

// body flattens a JSON body.
func (r Reference) body(content map[string]*huma.MediaType) []referenceField {
	if media := content["application/json"]; media != nil && media.Schema != nil {
		return r.fields("", media.Schema, nil)
	}
	return nil
}

// firstWithAnswerOf keeps a long answer from being listed for every operation that gives it.
func (r Reference) firstWithAnswerOf(operation *huma.Operation) *huma.Operation {
	const long = 40
	schemaOf := func(operation *huma.Operation) string {
		_, answer := success(operation)
		if media := answer.Content["application/json"]; media != nil && media.Schema != nil {
			return media.Schema.Ref
		}
		return ""
	}
	if _, answer := success(operation); schemaOf(operation) == "" || len(r.body(answer.Content)) < long {
		return operation
	}
	return r.operations[slices.IndexFunc(r.operations, func(other *huma.Operation) bool { return schemaOf(other) == schemaOf(operation) })]
}

func (r Reference) fields(prefix string, schema *huma.Schema, within []*huma.Schema) (fields []referenceField) {
	if schema = r.resolve(schema); slices.Contains(within, schema) {
		return nil
	}
	if schema.Items != nil {
		return r.fields(prefix+"[]", schema.Items, within)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		property, path := schema.Properties[name], strings.TrimPrefix(prefix+"."+name, ".")
		fields = append(fields, referenceField{path, r.kindOf(property), notesOn(property, ""), slices.Contains(schema.Required, name)})
		fields = append(fields, r.fields(path, property, append(within, schema))...)
	}
	return fields
}

func (r Reference) resolve(schema *huma.Schema) *huma.Schema {
	if schema.Ref != "" {
		return r.spec.Components.Schemas.SchemaFromRef(schema.Ref)
	}
	return schema
}

func (r Reference) kindOf(schema *huma.Schema) string {
	switch schema = r.resolve(schema); {
	case schema.Items != nil:
		return "list of " + r.kindOf(schema.Items)
	case schema.Format == "date-time":
		return "time" + orNull(schema)
	}
	return cmp.Or(schema.Type, "any") + orNull(schema)
}

func orNull(schema *huma.Schema) string {
	if schema.Nullable {
		return " or null"
	}
	return ""
}

func notesOn(schema *huma.Schema, description string) string {
	notes := []string{cmp.Or(description, schema.Description)}
	if len(schema.Enum) > 0 {
		choices := make([]string, len(schema.Enum))
		for i, choice := range schema.Enum {
			choices[i] = fmt.Sprint("`", choice, "`")
		}
		notes = append(notes, "One of "+strings.Join(choices, ", ")+".")
	}
	if schema.Maximum != nil {
		notes = append(notes, fmt.Sprintf("At most %g.", *schema.Maximum))
	}
	if schema.MaxLength != nil {
		notes = append(notes, fmt.Sprintf("At most %d characters.", *schema.MaxLength))
	}
	if schema.Default != nil {
		notes = append(notes, fmt.Sprintf("Default: %v.", schema.Default))
	}
	return strings.TrimSpace(strings.Join(notes, " "))
}

// success is the status and description of an operation's answer when all goes well.
func success(operation *huma.Operation) (string, *huma.Response) {
	status := slices.Min(slices.Collect(maps.Keys(operation.Responses)))
	return status, operation.Responses[status]
}

// failures lists an operation's other statuses, each with its meaning.
func (r Reference) failures(operation *huma.Operation) (listed [][2]string) {
	for _, status := range slices.Sorted(maps.Keys(operation.Responses)) {
		if name, shared := strings.CutPrefix(operation.Responses[status].Ref, "#/components/responses/"); shared {
			listed = append(listed, [2]string{strings.Replace(status, "default", "Other", 1), r.spec.Components.Responses[name].Description})
		}
	}
	return listed
}

func tabOf(tag *huma.Tag) ui.Tab {
	return ui.Tab{Label: tag.Name, Path: ui.Path(Path, "section", tag.Name)}
}
