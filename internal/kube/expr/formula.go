package expr

import (
	"fmt"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"

	"pennant.dev/pennant/internal/base/lru"
)

// Dialect is a set of variables that bare expressions, written without ${{ }}, may read.
type Dialect struct {
	variables   string
	environment func() (*cel.Env, error)
	// onlyDoubles reads 0 as 0.0. CEL has no equality or arithmetic between an int and a double, and takes 99/100 for 0.
	onlyDoubles bool
}

var (
	// OverObject reads object: see ObjectOf.
	OverObject = Dialect{variables: "object", environment: sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(cel.Variable("object", anyMap))
	})}
	// OverResult reads result, a number that a check has measured.
	OverResult = Dialect{variables: "result", onlyDoubles: true, environment: sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(cel.Variable("result", cel.DoubleType))
	})}
	// OverProjected reads what the hub knows of a projected object.
	OverProjected = Dialect{variables: "cluster, object, fields and health", environment: sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(cel.Variable("cluster", anyMap), cel.Variable("object", anyMap),
			cel.Variable("fields", anyMap), cel.Variable("health", cel.StringType))
	})}
)

// Formula is a compiled bare expression. It is safe for concurrent use.
type Formula struct {
	program runner
	result  *cel.Type
}

type formulaKey struct{ variables, source string }

// formulas caches compiled expressions, because the gateway checks a Projection at every write.
var formulas = lru.New[formulaKey, *Formula](16 << 20)

// Compile compiles an expression.
func (d Dialect) Compile(source string) (*Formula, error) {
	key := formulaKey{d.variables, source}
	if compiled, found := formulas.Get(key); found {
		return compiled, nil
	}
	env, err := d.environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() == nil {
		if d.onlyDoubles {
			intsToDoubles(tree.NativeRep())
		}
		addGuards(tree.NativeRep())
		tree, issues = env.Check(tree)
	}
	if issues.Err() != nil {
		return nil, fmt.Errorf("%.200q is not valid CEL over %s: %.200s", source, d.variables, printable(issues.Errors()[0].Message))
	}
	program, err := newRunner(env, tree)
	if err != nil {
		return nil, fmt.Errorf("%.200q: %w", source, err)
	}
	compiled := &Formula{program, tree.OutputType()}
	formulas.Add(key, compiled, 4096+100*len(source))
	return compiled, nil
}

func intsToDoubles(tree *ast.AST) {
	factory := ast.NewExprFactory()
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if n, isInt := node.AsLiteral().(types.Int); isInt {
			node.SetKindCase(factory.NewLiteral(node.ID(), types.Double(n)))
		}
	}))
}

// MayBeBool reports whether the result can be true or false, as far as is known
// before evaluating.
func (f *Formula) MayBeBool() bool {
	return f.result.Kind() == types.BoolKind || f.result.Kind() == types.DynKind
}

// Eval returns the result as a JSON value. An optional without a value gives nil.
func (f *Formula) Eval(variables map[string]any) (any, error) {
	value, _, err := f.program.run(variables, new(maxTime))
	if err != nil {
		return nil, err
	}
	if optional, ok := value.(*types.Optional); ok && !optional.HasValue() {
		value = types.NullValue
	}
	return toJSON(value, new(int))
}
