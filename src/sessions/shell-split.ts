// Splits a line of shell into simple commands, in one pass. It vouches only for what bash, dash and ash read alike.

export interface Word {
  /** After quote removal. */
  text: string
  /** False if the shell may expand it, to any number of words. */
  literal: boolean
}

export interface Split {
  /** The words of each simple command, without redirections. Those in substitutions and subshells are a best guess. */
  commands: Word[][]
  /** Whether it has only words, variables, globs, separators, comments and redirections that touch no file. */
  understood: boolean
  /** Whether it has nothing but words. */
  onlyWords: boolean
}

/** The line itself, or a substitution or subshell in it. */
interface Level {
  closer?: ')' | '`'
  words: Word[]
  word?: (Word & { quoted: boolean }) | undefined
  /** The operator whose target the next word is. */
  redirection?: string | undefined
  inQuotes?: boolean
  /** To dash, `&>` ends a command, and a word after its target starts another. */
  mayHaveEnded?: boolean
}

const REDIRECTION = /&>>?|<<<|<<-?|[<>]&|<>|>[>|]?|</y
const VARIABLE = /\$(?:\w+|\{\w+\}|[?$!#@*-])/y
const LONE_DOLLAR = /\$(?=[ \t\n/]|$)/y
const CONTROL_CHARACTER = /[^\P{Cc}\t\n]/u

export const splitShell = (line: string): Split => new Splitter(line).split()

class Splitter {
  readonly #result: Split = { commands: [], understood: true, onlyWords: true }
  readonly #outer: Level[] = []
  readonly #heredocEnds: string[] = []
  #level: Level = { words: [] }
  #at = 0

  constructor(private readonly line: string) {}

  split(): Split {
    while (this.#at < this.line.length) this.#step()
    if (this.#level.inQuotes || this.#outer.length > 0 || CONTROL_CHARACTER.test(this.line)) this.#giveUp()
    while (this.#outer.length > 0) this.#close()
    this.#endCommand()
    return this.#result
  }

  #step(): void {
    const character = this.line.charAt(this.#at)
    if (character === '$') this.#dollar()
    else if (character === '\\') this.#backslash()
    else if (character === '"') {
      this.#at++
      this.#level.inQuotes = !this.#level.inQuotes
      this.#append('', { quoted: true })
    } else if (character === '`') {
      this.#at++
      if (this.#level.closer === '`') this.#close()
      else this.#substitute('`')
    } else if (this.#level.inQuotes) this.#append(this.line.charAt(this.#at++))
    else if (!this.#redirection()) this.#unquoted(this.line.charAt(this.#at++))
  }

  #unquoted(character: string): void {
    const { word, closer } = this.#level
    if (character === ' ' || character === '\t') this.#endWord()
    else if (character === "'") {
      this.#append(this.#upTo("'"), { quoted: true })
      if (this.#at++ === this.line.length) this.#giveUp()
    } else if (character === '#' && !word) {
      this.#result.onlyWords = false
      this.#upTo('\n')
    } else if (character === '(') this.#parenthesis()
    else if (character === ')' && closer === ')') this.#close()
    else if (';&|\n)'.includes(character)) {
      this.#result.onlyWords = false
      if (character === ')') this.#giveUp()
      this.#endCommand()
      if (character === '\n') this.#skipHeredocs()
    } else {
      const expands = '*?[{'.includes(character) || (character === '~' && /^[=:]?$/.test(this.#before(word)))
      this.#append(character, { literal: !expands })
    }
  }

  /** The character before the one just taken, if that is in the same word. */
  #before(word: Word | undefined): string {
    const character = word ? this.line.charAt(this.#at - 2) : ''
    return character === '\n' ? '' : character
  }

  #backslash(): void {
    const next = this.line.charAt(this.#at + 1)
    this.#at += 2
    if (next === '') this.#giveUp()
    if (next === '\n') return
    this.#append(this.#level.inQuotes && !'$`"\\'.includes(next) ? `\\${next}` : next, { quoted: true })
  }

  #dollar(): void {
    const variable = this.#take(VARIABLE)
    if (variable) this.#append(variable, { literal: false })
    else if (this.#take(LONE_DOLLAR)) this.#append('$')
    else if (this.line[++this.#at] === '(') {
      this.#at++
      this.#substitute(')')
    } else if (this.#level.inQuotes && this.line[this.#at] === '"') this.#append('$')
    else {
      this.#giveUp()
      this.#append('$', { literal: false })
    }
  }

  #redirection(): boolean {
    const operator = this.#take(REDIRECTION)
    if (!operator) return false
    const level = this.#level
    const { word } = level
    this.#result.onlyWords = false
    if (word && !word.quoted && !level.redirection && !operator.startsWith('&') && /^\d+$/.test(word.text)) {
      // dash takes a longer number for an argument.
      if (word.text.length > 1) this.#giveUp()
      level.word = undefined
    }
    // `{name}>` assigns to a variable.
    if (word?.text.startsWith('{')) this.#giveUp()
    this.#endWord()
    if (level.redirection) this.#giveUp()
    level.redirection = operator
    level.mayHaveEnded ||= operator.startsWith('&')
    return true
  }

  #append(text: string, { literal = true, quoted = false } = {}): void {
    this.#level.word ??= { text: '', literal, quoted }
    const { word } = this.#level
    word.text += text
    word.literal &&= literal
    word.quoted ||= quoted
  }

  #endWord(): void {
    const level = this.#level
    const { word, redirection } = level
    if (!word) return
    level.word = level.redirection = undefined
    if (redirection === '<<' || redirection === '<<-') this.#heredocEnds.push(word.text)
    if (redirection ? !touchesNoFile(redirection, word) : level.mayHaveEnded) this.#giveUp()
    if (!redirection) level.words.push({ text: word.text, literal: word.literal })
  }

  #endCommand(): void {
    this.#endWord()
    const { words, redirection } = this.#level
    if (redirection) this.#giveUp()
    if (words.length > 0) this.#result.commands.push(words)
    Object.assign(this.#level, { words: [], redirection: undefined, mayHaveEnded: false })
  }

  #parenthesis(): void {
    // After `name()` comes the body of a function.
    if (this.line[this.#at] === ')') this.#endCommand()
    this.#open(')')
  }

  #substitute(closer: ')' | '`'): void {
    this.#append('', { literal: false })
    this.#open(closer)
  }

  #open(closer: ')' | '`'): void {
    this.#giveUp()
    this.#outer.push(this.#level)
    this.#level = { closer, words: [] }
  }

  #close(): void {
    this.#endCommand()
    this.#level = this.#outer.pop() ?? this.#level
    // That was `<(…)`, which is a word and no redirection.
    if (!this.#level.word) this.#level.redirection = undefined
  }

  /** Their lines are text, and must not be taken for commands. */
  #skipHeredocs(): void {
    for (const end of this.#heredocEnds.splice(0)) {
      while (this.#at < this.line.length) {
        const text = this.#upTo('\n')
        this.#at++
        if (text.trimStart() === end) break
      }
    }
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at
    const text = pattern.exec(this.line)?.[0]
    this.#at += text?.length ?? 0
    return text
  }

  /** Takes all that comes before `character`, or before the end. */
  #upTo(character: string): string {
    const start = this.#at
    const found = this.line.indexOf(character, start)
    this.#at = found < 0 ? this.line.length : found
    return this.line.slice(start, this.#at)
  }

  #giveUp(): void {
    this.#result.understood = this.#result.onlyWords = false
  }
}

function touchesNoFile(operator: string, { text, literal }: Word): boolean {
  if (!literal || operator.startsWith('<<')) return false
  return operator.endsWith('&') ? /^[\d-]$/.test(text) : text === '/dev/null'
}
