import type { OnProgress } from '../../protocol/events.js'
import type { ConnectionOptions } from '../endpoint.js'
import type { SandboxTerms } from './holdings.js'
import type { ToolName } from './tools/index.js'

export interface ToolkitOptions extends ConnectionOptions, SandboxTerms {
  /** The id of a sandbox that exists, for calls that name none. Default: a new one, made on first need. */
  sandbox?: string | undefined
  /** Whether the model may list, use and kill the caller's other sandboxes. Default: yes. */
  borrow?: boolean | undefined
  /** Only these are offered. Default: all. */
  tools?: ToolName[] | undefined
  /** Image builds, and notices of weaker isolation. By default they go to stderr. */
  onProgress?: OnProgress | undefined
}
