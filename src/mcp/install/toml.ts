import { isDeepStrictEqual } from 'node:util'
import { type AST, getStaticTOMLValue, ParseError, parseTOML } from 'toml-eslint-parser'
import { type Format, lineEndOf, spell, splice, type Value } from './format.js'

type Path = (string | number)[]
type Table = AST.TOMLTopLevelTable | AST.TOMLTable | AST.TOMLInlineTable

/** A table as it is written: with a header, inline, or as the top of the file. Paths are from the root. */
interface Section {
  node: Table
  path: Path
  pairs: { node: AST.TOMLKeyValue; path: Path }[]
}

export const toml: Format = {
  name: 'TOML',

  read: (text) => getStaticTOMLValue(parse(text)),

  set(text, path, value) {
    const sections = sectionsIn(parse(text).body[0], [])
    const own = sections
      .flatMap(({ pairs }) => pairs)
      .find((pair) => pair.path.length === path.length && begins(path, pair.path))
    if (own) return replace(text, own.node.value, value)

    const above = sections.filter((section) => begins(path, section.path))
    const nearest = above.reduce((one, other) => (other.path.length > one.path.length ? other : one))
    const pair = `${keyOf(path.slice(nearest.path.length))} = ${spell(value)}`
    const last = nearest.pairs.at(-1)?.node
    if (nearest.node.type === 'TOMLInlineTable') {
      const at = last ? last.range[1] : nearest.node.range[0] + 1
      return splice(text, at, at, last ? `, ${pair}` : ` ${pair} `)
    }

    // A table that dotted keys have made may get no header.
    const [parent, eol] = [path.slice(0, -1), lineEndOf(text)]
    if (nearest.path.length === parent.length || nearest.pairs.some((other) => begins(other.path, parent))) {
      const from = (last ?? nearest.node).range[1]
      const at = from + text.slice(from).search(/\r?\n|$/)
      return splice(text, at, at, eol + pair)
    }
    const gap = text === '' || /\n\r?\n$/.test(text) ? '' : text.endsWith('\n') ? eol : eol + eol
    return `${text}${gap}[${keyOf(parent)}]${eol}${keyOf(path.slice(-1))} = ${spell(value)}${eol}`
  },
}

/** A list that only grows keeps its lines and its comments. */
function replace(text: string, node: AST.TOMLContentNode, value: Value): string {
  const kept = node.type === 'TOMLArray' ? node.elements : []
  const end = kept.at(-1)?.range[1]
  if (!end || !Array.isArray(value) || !isDeepStrictEqual(getStaticTOMLValue(node), value.slice(0, kept.length)))
    return splice(text, ...node.range, spell(value))
  const added = value.slice(kept.length).map((item) => `, ${spell(item)}`)
  return splice(text, end, end, added.join(''))
}

function parse(text: string): AST.TOMLProgram {
  try {
    return parseTOML(text, { tomlVersion: 'latest' })
  } catch (error) {
    if (!(error instanceof ParseError)) throw error
    throw new SyntaxError(`${error.message.toLowerCase()} in line ${error.lineNumber}, column ${error.column + 1}`)
  }
}

function sectionsIn(node: Table, path: Path): Section[] {
  const section: Section = { node, path, pairs: [] }
  const inner = node.body.flatMap((child) => {
    if (child.type === 'TOMLTable') return sectionsIn(child, child.resolvedKey)
    const pair = { node: child, path: [...path, ...getStaticTOMLValue(child.key)] }
    section.pairs.push(pair)
    return child.value.type === 'TOMLInlineTable' ? sectionsIn(child.value, pair.path) : []
  })
  return [section, ...inner]
}

const begins = (path: Path, start: Path): boolean => start.every((key, index) => key === path[index])

const keyOf = (path: string[]): string => path.map((key) => (/^[\w-]+$/.test(key) ? key : spell(key))).join('.')
