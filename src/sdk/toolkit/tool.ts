// A tool, as those who call it see it.
import type { ErrorData } from '../../protocol/errors.js'
import type { ImageType } from '../../protocol/image-type.js'

type ObjectSchema = { type: 'object'; [keyword: string]: unknown }

/** As MCP has them. */
export interface Annotations {
  readOnlyHint: boolean
  destructiveHint: boolean
  idempotentHint: boolean
  openWorldHint: boolean
}

export interface ToolDefinition {
  name: string
  title: string
  description: string
  /** JSON Schemas. */
  inputSchema: ObjectSchema
  outputSchema: ObjectSchema
  annotations: Annotations
}

export interface CallOptions {
  /** Stops what the call is running. It then rejects with the code `cancelled`. */
  signal?: AbortSignal | undefined
  /** Hears what the call is doing: a step of a start, or the latest output. */
  onProgress?: ((text: string) => void) | undefined
}

export interface ToolImage {
  mediaType: ImageType
  base64: string
}

/** A call that fails has a result too, since the model is the one to hear of it. */
export interface ToolResult {
  /** For the model: `data` as JSON, or the error with its hint. */
  text: string
  images: ToolImage[]
  /** It fits the tool's `outputSchema`. Absent if there is an `error`. */
  data?: Record<string, unknown>
  error?: ErrorData
}

/** All that the format of a vendor needs. */
export interface Callable {
  definitions: ToolDefinition[]
  call(name: string, input: unknown, options?: CallOptions): Promise<ToolResult>
}
