import { Component, type ReactNode } from 'react'
import { Button } from '../ui/button.js'
import { Body, Page } from '../ui/page.js'
import { Problem } from '../ui/states.js'

interface Props {
  /** A failure is forgotten when this changes. */
  place: string
  children: ReactNode
}

/** A view that fails to render leaves the rest of the app standing. */
export class Boundary extends Component<Props, { message?: string | undefined }> {
  override state: { message?: string | undefined } = {}

  static getDerivedStateFromError(error: unknown): { message: string } {
    return { message: `${error}` }
  }

  override componentDidUpdate({ place }: Props): void {
    if (place !== this.props.place && this.state.message) this.setState({ message: undefined })
  }

  override render(): ReactNode {
    const { message } = this.state
    if (!message) return this.props.children
    return (
      <Page title="This view has failed">
        <Body>
          <Problem error={{ message, hint: 'If Hutch has been updated, reloading mends it.' }}>
            <Button onClick={() => location.reload()}>Reload</Button>
          </Problem>
        </Body>
      </Page>
    )
  }
}
