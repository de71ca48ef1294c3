import {
  type AnyNode,
  type ExportAllDeclaration,
  type ExportNamedDeclaration,
  type ImportDeclaration,
  type Pattern,
  parse,
  type VariableDeclaration,
} from 'acorn'
import { Draft } from './draft.js'

const GUARD = '__hutchGuard'
/** Nodes that keep their `var` and `await` to themselves. */
const OWN_SCOPE = /Function|StaticBlock/

/** Stands between the cell and each thing that its top level awaits. */
export type Guard = (awaited?: unknown) => Promise<unknown>

/** A cell as plain scripts, in which declarations are assignments to globals: they last, and can be made again. */
export interface Cell {
  /** The globals to create first. */
  names: string[]
  /** The top-level functions, each on its own lines. Run before the body, they are hoisted and global. */
  functions: string
  /** An async function from a `Guard` to the last expression's value. The cell starts on its second line. */
  body: string
}

export function toCell(source: string): Cell {
  const code = source.replace(/^#!/, '//')
  const { body: statements } = parse(code, {
    ecmaVersion: 'latest',
    allowAwaitOutsideFunction: true,
    allowImportExportEverywhere: true,
  })
  const names = new Set<string>()
  const body = new Draft(code)
  const functions = new Draft(code)

  function rewriteTopLevel(node: AnyNode): void {
    switch (node.type) {
      case 'FunctionDeclaration':
        if (node.id) names.add(node.id.name)
        body.replace(node, ';')
        break
      case 'ClassDeclaration':
        rewriteWithin(node)
        if (node.id) names.add(node.id.name)
        body.wrap(node, `${node.id?.name} = `, ';')
        break
      case 'VariableDeclaration':
        rewriteWithin(node)
        if (!node.kind.endsWith('using')) assign(node)
        break
      case 'ImportDeclaration':
        for (const { local } of node.specifiers) names.add(local.name)
        body.replace(node, `0, ${importTargets(node, code)}${dynamicImport(node, code)};`)
        break
      case 'ExportAllDeclaration':
      case 'ExportNamedDeclaration':
        body.replace(node, node.source ? `${dynamicImport(node, code)};` : ';')
        break
      case 'ExportDefaultDeclaration':
        rewriteWithin(node)
        body.replace({ start: node.start, end: code.indexOf('default', node.start) + 'default'.length }, '0,')
        body.wrap(node, '', ';')
        break
      default:
        rewriteWithin(node)
    }
  }

  function rewriteWithin(parent: AnyNode): void {
    if (OWN_SCOPE.test(parent.type)) return
    for (const node of childrenOf(parent)) {
      rewriteWithin(node)
      if (node.type === 'VariableDeclaration' && node.kind === 'var') assign(node, parent)
    }
    if (parent.type === 'AwaitExpression') {
      body.wrap({ start: parent.start + 'await'.length, end: parent.end }, ` ${GUARD}(`, ')')
    }
    if (parent.type === 'ForOfStatement' && parent.await) body.wrap(parent.body, `{ await ${GUARD}(); `, '}')
  }

  function assign(node: VariableDeclaration, parent?: AnyNode): void {
    for (const declarator of node.declarations) {
      for (const name of namesIn(declarator.id)) names.add(name)
      if (!declarator.init && node.kind !== 'var') body.wrap(declarator, '', ' = void 0')
    }
    const isLoopTarget = parent && 'left' in parent && parent.left === node
    const isLoopStart = parent?.type === 'ForStatement' && parent.init === node
    // After `0,` a brace opens a pattern, and a bracket does not continue the line above.
    body.replace({ start: node.start, end: node.start + node.kind.length }, isLoopTarget ? '' : '0,')
    if (!isLoopTarget && !isLoopStart && code[node.end - 1] !== ';') body.wrap(node, '', ';')
  }

  for (const statement of statements) {
    const node = exportedDeclaration(statement) ?? statement
    for (const draft of [body, functions]) draft.replace({ start: statement.start, end: node.start }, '')
    if (node.type !== 'FunctionDeclaration' && !('directive' in node)) functions.replace(node, ';')
    rewriteTopLevel(node)
  }
  const last = statements.findLast(({ type }) => type !== 'EmptyStatement')
  if (last?.type === 'ExpressionStatement') body.wrap(last, 'return ', '')

  return { names: [...names], functions: `${functions}`, body: `async (${GUARD}) => {\n${body}\n}` }
}

/** What follows `export` or `export default`, if it declares a name. */
function exportedDeclaration(node: AnyNode): AnyNode | null | undefined {
  if (node.type === 'ExportNamedDeclaration') return node.declaration
  if (node.type !== 'ExportDefaultDeclaration') return undefined
  const { declaration } = node
  return declaration.type.endsWith('Declaration') && 'id' in declaration && declaration.id ? declaration : undefined
}

function importTargets({ specifiers }: ImportDeclaration, code: string): string {
  const targets = specifiers.map((specifier) => {
    const { name } = specifier.local
    if (specifier.type === 'ImportNamespaceSpecifier') return name
    if (specifier.type === 'ImportDefaultSpecifier') return `{ default: ${name} }`
    return `{ ${code.slice(specifier.imported.start, specifier.imported.end)}: ${name} }`
  })
  return targets.map((target) => `${target} = `).join('')
}

function dynamicImport(node: ImportDeclaration | ExportAllDeclaration | ExportNamedDeclaration, code: string): string {
  const attributes = node.attributes.map(({ start, end }) => code.slice(start, end))
  return `await ${GUARD}(import(${node.source?.raw}, { with: { ${attributes.join(', ')} } }))`
}

function namesIn(pattern: Pattern | null): string[] {
  switch (pattern?.type) {
    case 'Identifier':
      return [pattern.name]
    case 'ObjectPattern':
      return pattern.properties.flatMap((property) => namesIn(property.type === 'Property' ? property.value : property))
    case 'ArrayPattern':
      return pattern.elements.flatMap(namesIn)
    case 'AssignmentPattern':
      return namesIn(pattern.left)
    case 'RestElement':
      return namesIn(pattern.argument)
    default:
      return []
  }
}

function childrenOf(node: AnyNode): AnyNode[] {
  return Object.values(node)
    .flat()
    .filter((value) => typeof value?.type === 'string')
}
