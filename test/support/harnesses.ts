// What a model must say to each harness, in order to have the same thing done.
import type { Call } from './provider.js'

export interface Dialect {
  harness: string
  /** The second is for switching to. */
  models: [string, string]
  shell(command: string): Call
  write(path: string, text: string): Call
  /** One of the host's tools. */
  tool(name: string, input: object): Call
  /** Where it finds its owner's instructions, under their home, and a project's. */
  personal: string
  instructions: string
}

const CLAUDES: Dialect['models'] = ['anthropic/claude-sonnet-4-6', 'anthropic/claude-opus-4-6']
const patchOf = (path: string, text: string) => `*** Begin Patch\n*** Add File: ${path}\n+${text}\n*** End Patch`
const overMcp = (name: string, input: object): Call => [`mcp__hutch__${name}`, input]

export const DIALECTS: Dialect[] = [
  {
    ...{ harness: 'builtin', models: CLAUDES, personal: '.agents/AGENTS.md', instructions: 'AGENTS.md' },
    shell: (command) => ['run_command', { command }],
    write: (path, text) => ['apply_patch', { patch: patchOf(path, text) }],
    tool: (name, input) => [name, input],
  },
  {
    ...{ harness: 'claude-code', models: CLAUDES, personal: '.claude/CLAUDE.md', instructions: 'CLAUDE.md' },
    shell: (command) => ['Bash', { command }],
    write: (path, text) => ['Write', { file_path: `/workspace/${path}`, content: `${text}\n` }],
    tool: overMcp,
  },
  {
    harness: 'codex',
    ...{ models: ['openai/gpt-5.5', 'openai/gpt-5.4'], personal: '.codex/AGENTS.md', instructions: 'AGENTS.md' },
    shell: (cmd) => ['exec_command', { cmd, yield_time_ms: 30_000 }],
    write: (path, text) => ['exec_command', { cmd: `apply_patch <<'EOF'\n${patchOf(path, text)}\nEOF` }],
    tool: overMcp,
  },
  {
    harness: 'pi',
    ...{ models: [CLAUDES[0], 'openai/gpt-5.5'], personal: '.pi/agent/AGENTS.md', instructions: 'AGENTS.md' },
    shell: (command) => ['bash', { command }],
    write: (path, text) => ['write', { path, content: `${text}\n` }],
    tool: overMcp,
  },
]
