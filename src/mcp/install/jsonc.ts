// JSON, with the comments and last commas that editors allow.
import { createScanner, getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser'
import { type Format, lineEndOf, spell, splice, type Value } from './format.js'

export const jsonc: Format = {
  name: 'JSON',

  read(text) {
    const root = treeOf(text)
    return root ? getNodeValue(root) : {}
  },

  set(text, path, value) {
    let node = treeOf(text)
    if (!node) {
      const eol = lineEndOf(text)
      return jsonc.set(`${text}${/(^|\n)$/.test(text) ? '' : eol}{}${eol}`, path, value)
    }
    for (const [depth, key] of path.entries()) {
      // Of two with one name, it is the last that a client reads.
      const member: Node | undefined = node.children?.findLast(({ children }) => children?.[0]?.value === key)
      if (!member?.children?.[1]) return addMember(text, node, path.slice(depth), value)
      node = member.children[1]
    }
    return splice(text, node.offset, endOf(node), spell(value))
  },
}

function treeOf(text: string): Node | undefined {
  const errors: ParseError[] = []
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
  if (!errors[0]) return root
  const lines = text.slice(0, errors[0].offset).split('\n')
  const problem = printParseErrorCode(errors[0].error)
    .replace(/\B[A-Z]/g, ' $&')
    .toLowerCase()
  throw new SyntaxError(`${problem} in line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`)
}

const endOf = ({ offset, length }: Node): number => offset + length

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', offset) + 1, offset))?.[0] ?? ''
}

/** The library's own `modify` formats the lines around an edit again, and parts a comment from the line that it ends. */
function addMember(text: string, object: Node, path: string[], value: Value): string {
  const [eol, step] = [lineEndOf(text), /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ']
  const member = ([key = '', ...rest]: string[], indent: string): string =>
    `${eol}${indent}${spell(key)}: ${rest.length > 0 ? `{${member(rest, indent + step)}${eol}${indent}}` : spell(value)}`

  const brace = endOf(object) - 1
  const end = text.slice(0, brace).trimEnd().length
  const outer = indentAt(text, object.offset)
  const closing = text.slice(end, brace).includes('\n') ? '' : eol + outer
  const last = object.children?.at(-1)
  const isOnOwnLine = last && text.slice(object.offset, last.offset).includes('\n')
  const added = splice(text, end, end, member(path, isOnOwnLine ? indentAt(text, last.offset) : outer + step) + closing)
  return last && !hasCommaAt(text, endOf(last)) ? splice(added, endOf(last), endOf(last), ',') : added
}

function hasCommaAt(text: string, offset: number): boolean {
  const scanner = createScanner(text, true)
  scanner.setPosition(offset)
  scanner.scan()
  return text[scanner.getTokenOffset()] === ','
}
