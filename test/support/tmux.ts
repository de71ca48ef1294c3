// A shell in a real terminal, which tmux emulates on a socket of its own.
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { folderWith } from './folders.js'
import { CLI, type Home } from './hutch.js'

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`

export class Terminal {
  readonly #folder = folderWith({ raw: '' })

  constructor(
    private readonly home: Home,
    { cwd = home.env.HOME, columns = 80, rows = 24 } = {},
  ) {
    const size = ['-x', `${columns}`, '-y', `${rows}`]
    this.tmux('new-session', '-d', ...size, '-c', cwd, "PS1='shell> ' exec bash --norc --noediting")
    onTestFinished(() => void this.tmux('kill-server'))
    this.tmux('pipe-pane', `cat >> ${quoted(join(this.#folder, 'raw'))}`)
  }

  tmux(...args: string[]): string {
    const env = { ...this.home.env, LANG: 'C.UTF-8', SHELL: '/bin/sh' }
    const socket = join(this.#folder, 'socket')
    return execFileSync('tmux', ['-u', '-S', socket, '-f', '/dev/null', ...args], { env, encoding: 'utf8' })
  }

  /** Runs the CLI from the shell. */
  hutch(args: string[], variables: string[] = []): void {
    this.type(`${[...variables, quoted(process.execPath), quoted(CLI), ...args.map(quoted)].join(' ')}`)
    this.press('Enter')
  }

  get screen(): string {
    return this.tmux('capture-pane', '-p')
  }

  /** With its colours. */
  get painted(): string {
    return this.tmux('capture-pane', '-p', '-e')
  }

  /** Every byte that has been written to it. */
  get raw(): string {
    return readFileSync(join(this.#folder, 'raw'), 'latin1')
  }

  type(text: string): void {
    this.tmux('send-keys', '-l', '--', text)
  }

  press(...keys: string[]): void {
    this.tmux('send-keys', ...keys)
  }

  paste(text: string): void {
    this.tmux('set-buffer', '--', text)
    this.tmux('paste-buffer', '-p')
  }

  send(text: string): void {
    this.type(text)
    this.press('Enter')
  }

  resize(columns: number, rows: number): void {
    this.tmux('resize-window', '-x', `${columns}`, '-y', `${rows}`)
  }

  async shows(wanted: string | RegExp): Promise<void> {
    await expect.poll(() => this.screen, { interval: 30 }).toMatch(wanted)
  }

  async lacks(unwanted: string | RegExp): Promise<void> {
    await expect.poll(() => this.screen, { interval: 30 }).not.toMatch(unwanted)
  }
}
