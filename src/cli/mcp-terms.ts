// The flags that say what the MCP server's tools may do.
import { HutchError } from '../protocol/errors.js'
import { canonicalRule } from '../protocol/hosts.js'
import type { BackendName } from '../protocol/sandbox-api.js'
import { type ToolName, toolsNamed } from '../sdk/toolkit/tools/index.js'
import type { GrantFlags } from './grant.js'

export interface TermFlags extends GrantFlags {
  template?: string
  backend?: BackendName
  tools?: ToolName[]
  borrow: boolean
}

/** Otherwise only a model would hear of a mistake in them. */
export function checkTerms({ tools, template, sandbox, allow = [] }: TermFlags & { sandbox?: string }): void {
  // As from a variable that is not set. Taking it for no flag would offer more than was meant.
  for (const [flag, value] of Object.entries({ tools: tools?.join(), template, sandbox }))
    if (value?.trim() === '')
      throw new HutchError('invalid_argument', `--${flag} is empty.`, 'Give it a value, or leave it out.')
  toolsNamed(tools)
  for (const rule of allow) canonicalRule(rule)
}

/** As they would be typed. */
export function wordsOf({ template, backend, allow, secret = {}, tools, borrow }: TermFlags): string[] {
  const values = Object.entries({ template, backend, allow: allow?.join(), tools: tools?.join() })
  return [
    ...values.flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])),
    ...Object.entries(secret).flatMap(([name, hosts]) => ['--secret', `${name}=${hosts.join()}`]),
    ...(borrow ? [] : ['--no-borrow']),
  ]
}
