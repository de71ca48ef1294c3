import * as z from 'zod'
import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import type { ToolDefinition } from '../tool.js'
import { runCode } from './code.js'
import { listTasks, readTask, runCommand, startTask, stopTask } from './commands.js'
import type { Declaration } from './declaration.js'
import { listFiles, readFile, writeFile } from './files.js'
import { listGhosts, readGhostReply, talkToGhost } from './ghosts.js'
import { createSandbox, forkSandbox, killSandbox, listSandboxes } from './sandboxes.js'

const TOOLS = {
  run_code: runCode,
  run_command: runCommand,
  read_file: readFile,
  write_file: writeFile,
  list_files: listFiles,
  start_task: startTask,
  read_task: readTask,
  stop_task: stopTask,
  list_tasks: listTasks,
  create_sandbox: createSandbox,
  fork_sandbox: forkSandbox,
  list_sandboxes: listSandboxes,
  kill_sandbox: killSandbox,
  list_ghosts: listGhosts,
  talk_to_ghost: talkToGhost,
  read_ghost_reply: readGhostReply,
}

export type ToolName = keyof typeof TOOLS

export const TOOL_NAMES = Object.keys(TOOLS) as ToolName[]

export function toolsNamed(names: ToolName[] = TOOL_NAMES): Map<string, Declaration> {
  const unknown = names.find((name) => !TOOL_NAMES.includes(name))
  if (unknown === undefined) return new Map(names.map((name) => [name, TOOLS[name]]))
  throw new HutchError(
    'invalid_argument',
    `There is no tool "${inline(unknown)}".`,
    `There are ${TOOL_NAMES.join(', ')}.`,
  )
}

export function definitionOf(
  name: string,
  { title, description, annotations, input, output }: Declaration,
): ToolDefinition {
  const schemas = { inputSchema: jsonSchemaOf(input, 'input'), outputSchema: jsonSchemaOf(output, 'output') }
  return { name, title, description, annotations, ...schemas }
}

/** It names no dialect, since clients differ in which they load, and it is the same in all of them. */
function jsonSchemaOf(schema: z.ZodObject, io: 'input' | 'output'): ToolDefinition['inputSchema'] {
  const { $schema: _, ...keywords } = z.toJSONSchema(schema, { io })
  return { ...keywords, type: 'object' }
}
