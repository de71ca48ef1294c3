import { Box, Text } from 'ink'
import type { ReactNode } from 'react'
import { type Line, paint } from '../text/line.js'
import type { Frame } from './frame.js'

function Rows({ lines, colour }: { lines: Line[]; colour: boolean }): ReactNode {
  return lines.map((line, y) => (
    <Box key={y} height={1} flexShrink={0}>
      <Text wrap="truncate">{paint(line, colour)}</Text>
    </Box>
  ))
}

/** The input or a dialog, with the suggestions and the status line under it. */
export function Controls({ size, colour, panel, below }: Omit<Frame, 'above' | 'cursor'>): ReactNode {
  const border = panel.border === 'dim' ? { borderDimColor: true } : { borderColor: panel.border }
  return (
    <Box flexDirection="column" width={size.columns}>
      <Box flexDirection="column" borderStyle="round" paddingX={1} {...(colour && border)}>
        <Rows lines={panel.rows} colour={colour} />
      </Box>
      <Rows lines={below} colour={colour} />
    </Box>
  )
}
