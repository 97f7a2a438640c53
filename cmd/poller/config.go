package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/presstime/presstime/pkg/poll"
	"github.com/presstime/presstime/pkg/setting"
)

const maxConfigBytes = 1 << 20

// configFlag names the configuration file.
type configFlag struct {
	Config string `placeholder:"FILE" help:"A YAML file of sinks, deadlines and schedules."`
}

// config is the configuration file. A setting.Error from either part gets its line and column.
// Durations are best declared as strings: the decoder gives no place for one that it cannot read.
type config struct {
	Sinks sinkConfig `yaml:",inline"`
	Rules ruleConfig `yaml:",inline"`

	file string
	root ast.Node
}

func (c config) sinkTasks(env environment) ([]poll.Task, error) {
	tasks, err := c.Sinks.sinkTasks(env)
	return tasks, c.locate(err)
}

func (c config) ruleTasks(env environment) ([]poll.Task, error) {
	tasks, err := c.Rules.ruleTasks(env)
	return tasks, c.locate(err)
}

func (f configFlag) load() (config, error) {
	c := config{file: f.Config}
	if c.file == "" {
		return c, nil
	}
	text, err := readConfig(c.file)
	if err != nil {
		return c, fmt.Errorf("read the configuration: %w", err)
	}
	root, err := parseConfig(text)
	if err == nil && root != nil {
		err = yaml.NodeToValue(root, &c, yaml.Strict())
	}
	c.root = root
	return c, c.locate(err)
}

func readConfig(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator)), maxConfigBytes+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", path, err)
	case len(text) > maxConfigBytes:
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// parseConfig returns the file's one document with its variables filled in, or nil if it is empty.
func parseConfig(text string) (ast.Node, error) {
	tokens := lexer.Tokenize(text)
	for _, t := range tokens {
		switch t.Type {
		case token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType, token.FloatType:
			t.Type = token.StringType // or the password 0123 would become 83
		case token.TagType:
			if !strings.HasPrefix(t.Value, "!!") { // or the password !abc would be dropped
				return nil, &yaml.SyntaxError{Message: "put a value that begins with ! in quotes", Token: t}
			}
		}
	}
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, err
	}
	var root ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			return nil, &yaml.SyntaxError{Message: "a second document begins here; remove the --- before it", Token: doc.Body.GetToken()}
		}
		root = doc.Body
	}
	var variables expander
	if root != nil {
		ast.Walk(&variables, root)
	}
	return root, variables.err
}

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// expander replaces ${NAME} in parsed values, so no character of a secret can be taken for YAML.
type expander struct{ err error }

func (e *expander) Visit(node ast.Node) ast.Visitor {
	switch n := node.(type) {
	case *ast.MappingValueNode:
		ast.Walk(e, n.Value)
		return nil
	case *ast.StringNode:
		n.Value = variable.ReplaceAllStringFunc(n.Value, func(match string) string { return e.expand(match, n.Token) })
	}
	return e
}

func (e *expander) expand(match string, at *token.Token) string {
	if match == "$${" {
		return "${"
	}
	name := strings.Trim(match, "${}")
	value, set := os.LookupEnv(name)
	if !set && e.err == nil {
		message := "the environment variable " + name + " is not set"
		if name == "" {
			message = "write a variable as ${NAME}, and a literal ${ as $${"
		}
		e.err = &yaml.SyntaxError{Message: message, Token: at}
	}
	return value
}

// locate puts the place in the file before an error. It never shows the line, which may hold a secret.
func (c config) locate(err error) error {
	if err == nil || c.file == "" {
		return err
	}
	var at *token.Token
	if mistake, ok := errors.AsType[*setting.Error](err); ok {
		at = findKey(c.root, mistake.Path)
	} else if mistake, ok := errors.AsType[yaml.Error](err); ok {
		at, err = mistake.GetToken(), errors.New(describe(mistake))
	}
	if at == nil {
		return fmt.Errorf("%s: %w", c.file, err)
	}
	return fmt.Errorf("%s:%d:%d: %w", c.file, at.Position.Line, at.Position.Column, err)
}

func describe(err yaml.Error) string {
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		switch mismatch.DstType.Kind() {
		case reflect.Bool:
			return "expected true or false"
		case reflect.String:
			return "expected a single value; put it in quotes if it begins with [ or {"
		case reflect.Int, reflect.Int64:
			return "expected a whole number"
		}
	}
	if at := err.GetToken(); at != nil && at.Type == token.MappingStartType && at.Prev != nil && strings.HasSuffix(at.Prev.Value, "$") {
		return `inside { } or [ ], a variable needs quotes: "${NAME}"`
	}
	if strings.HasPrefix(err.GetMessage(), "could not find alias") { // it would quote what may be a password
		return "no anchor has this name; put a value that begins with * in quotes"
	}
	return err.GetMessage()
}

// findKey follows path as far as the file has it, and returns the last key that it found.
func findKey(node ast.Node, path []string) *token.Token {
	if anchor, ok := node.(*ast.AnchorNode); ok {
		node = anchor.Value
	}
	mapping, ok := node.(ast.MapNode)
	if !ok || len(path) == 0 {
		return nil
	}
	for entries := mapping.MapRange(); entries.Next(); {
		if key := entries.Key().GetToken(); key.Value == path[0] {
			return cmp.Or(findKey(entries.Value(), path[1:]), key)
		}
	}
	return nil
}
