import * as z from 'zod'
import type { ToolDefinition } from '../../../protocol/schemas.js'
import { applyPatch } from './apply-patch.js'
import { listFiles } from './list-files.js'
import { readFile } from './read-file.js'
import { runCommand } from './run-command.js'
import { search } from './search.js'
import type { Tool } from './tool.js'

export const TOOLS: Tool[] = [listFiles, readFile, search, applyPatch, runCommand]

let definitions: ToolDefinition[] | undefined

export function toolDefinitions(): ToolDefinition[] {
  definitions ??= TOOLS.map(({ name, description, input }) => {
    const { $schema: _, ...inputSchema } = z.toJSONSchema(input, { io: 'input' })
    return { name, description, inputSchema }
  })
  return definitions
}
