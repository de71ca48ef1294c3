// The flags that say what the MCP server's tools may do.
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
export function checkTerms({ tools, allow = [] }: TermFlags): void {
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
