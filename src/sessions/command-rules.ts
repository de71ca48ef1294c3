// Approval rules by command prefix. Allowing is strict. Denying is a best effort: any script can run a denied program.
import { HutchError } from '../protocol/errors.js'
import type { CommandRules } from '../protocol/turn-api.js'
import { splitShell, type Word } from './shell-split.js'

export interface Judgement {
  verdict: 'allow' | 'deny'
  /** The rule that decided. Of several that allowed a command together, that of its first part. */
  prefix: string
}

interface Rule {
  prefix: string
  words: string[]
}

const EVERY_COMMAND = '*'

const names = (list: string): Set<string> => new Set(list.split(' '))

const KEYWORDS = names('! { } [[ if then elif else fi while until for select do done case esac function coproc')
const ASSIGNMENT = /^[A-Za-z_]\w*(\[|\+?=)/

/** These assign to the variables that they are given, and bash runs a substitution in a subscript even if it is quoted. */
const ASSIGNERS = names('declare typeset local export readonly unset let read readarray mapfile getopts')

/** These run the command that follows their options. */
const WRAPPERS = names('builtin busybox command doas env exec nice nohup setsid stdbuf sudo time timeout xargs')
const SHELLS = names('sh ash bash dash zsh')

/** How many shells within shells are looked into. */
const MAX_DEPTH = 3

/** What the rules say about a shell command. Nothing means that the owner must be asked. */
export function judge(command: string, { allow, deny }: CommandRules): Judgement | undefined {
  if (deny.includes(EVERY_COMMAND)) return { verdict: 'deny', prefix: EVERY_COMMAND }
  if (deny.length > 0) {
    const search = new DenySearch(rulesOf(deny))
    const denied = search.inLine(command)
    if (denied) return { verdict: 'deny', prefix: denied.prefix }
    if (search.inDoubt) return undefined
  }
  const prefix = allowingPrefix(command, rulesOf(allow)) ?? allow.find((prefix) => prefix === EVERY_COMMAND)
  return prefix === undefined ? undefined : { verdict: 'allow', prefix }
}

/** Throws unless `prefix` is `*`, or a program and its first arguments as plain words. */
export function requirePrefix(prefix: string): void {
  if (prefix === EVERY_COMMAND || wordsOf(prefix)) return
  throw new HutchError(
    'invalid_argument',
    `The command prefix ${JSON.stringify(prefix)} is not plain words.`,
    'Give a program and its first arguments, such as "npm test", with no operator, variable or glob. "*" alone is every command.',
  )
}

function wordsOf(prefix: string): string[] | undefined {
  const { commands, onlyWords } = splitShell(prefix)
  const [words] = commands
  if (!onlyWords || !words?.[0]?.text || isSyntax(words[0]) || words.some(({ literal }) => !literal)) return undefined
  return words.map(({ text }) => text)
}

function rulesOf(prefixes: string[]): Rule[] {
  return prefixes.flatMap((prefix) => {
    const words = wordsOf(prefix)
    return words ? [{ prefix, words }] : []
  })
}

function allowingPrefix(line: string, rules: Rule[]): string | undefined {
  const { commands, understood } = splitShell(line)
  if (!understood || !commands.every(isSimple)) return undefined
  const fitting = commands.map((words) =>
    rules.find((rule) => rule.words.every((text, at) => words[at]?.literal && words[at].text === text)),
  )
  return fitting.includes(undefined) ? undefined : fitting[0]?.prefix
}

const isSyntax = ({ text }: Word): boolean => KEYWORDS.has(text) || ASSIGNMENT.test(text)

/** Whether its first word is what runs, and its arguments are only data to the shell. */
function isSimple([program, ...args]: Word[]): boolean {
  if (!program || isSyntax(program) || ASSIGNERS.has(program.text)) return false
  const namesVariable = ({ text, literal }: Word): boolean => !literal || /^-(v|[fn]*p)/.test(text)
  if (program.text === 'printf') return !args.slice(0, 1).some(namesVariable)
  return !['test', 'wait'].includes(program.text) || !args.some(namesVariable)
}

const baseName = (path: string): string => path.slice(path.lastIndexOf('/') + 1)

class DenySearch {
  /** Whether something that was searched may run a denied command after all. */
  inDoubt = false

  constructor(private readonly rules: Rule[]) {}

  inLine(line: string, depth = 0): Rule | undefined {
    const { commands, understood } = splitShell(line)
    this.inDoubt ||= !understood || !commands.every(isSimple)
    for (const words of commands) {
      const rule = this.#inCommand(words, depth)
      if (rule) return rule
    }
    return undefined
  }

  #inCommand(words: Word[], depth: number): Rule | undefined {
    let isWrapped = false
    for (const [at, word] of words.entries()) {
      if (isSyntax(word) || (isWrapped && word.literal && /^[-\d]/.test(word.text))) continue
      const rule = this.#startingAt(words, at)
      if (rule) return rule
      if (WRAPPERS.has(baseName(word.text))) isWrapped = true
      else {
        // This word may be the value of a wrapper's option, and the program a later one.
        const mayRun = ({ text }: Word, later: number): boolean =>
          later > at && (text === 'eval' || SHELLS.has(baseName(text)) || !!this.#startingAt(words, later))
        if (isWrapped && words.some(mayRun)) this.inDoubt = true
        return this.#inScript(baseName(word.text), words.slice(at + 1), depth)
      }
    }
    return undefined
  }

  #inScript(program: string, args: Word[], depth: number): Rule | undefined {
    if (program !== 'eval' && !SHELLS.has(program)) return undefined
    const option = args.findIndex(({ text }) => /^-[a-z]+$/.test(text) && text.includes('c'))
    const isOperand = ({ text }: Word): boolean => !text.startsWith('-')
    // Given neither a script nor a file, a shell runs its input.
    this.inDoubt ||= depth === MAX_DEPTH || args.some(({ literal }) => !literal) || !args.some(isOperand)
    if (depth === MAX_DEPTH || (program !== 'eval' && option < 0)) return undefined
    const script = program === 'eval' ? args : args.slice(option).filter(isOperand).slice(0, 1)
    return this.inLine(script.map(({ text }) => text).join(' '), depth + 1)
  }

  #startingAt(words: Word[], start: number): Rule | undefined {
    return this.rules.find((rule) =>
      rule.words.every((wanted, offset) => {
        const word = words[start + offset]
        if (!word) return false
        this.inDoubt ||= !word.literal
        return offset === 0 ? baseName(word.text) === baseName(wanted) : word.text === wanted
      }),
    )
  }
}
