import { Component, type ReactNode } from "react";
import { ProblemAlert } from "@/ui/states";

/** A page that throws leaves the navigation standing. React has no hook for this. */
export class Crashed extends Component<{ address: string; children: ReactNode }> {
  state: { message?: string } = {};

  static getDerivedStateFromError(error: Error) {
    return { message: error.message };
  }

  componentDidUpdate(before: { address: string }) {
    if (before.address !== this.props.address && this.state.message) this.setState({ message: undefined });
  }

  render() {
    const { message } = this.state;
    if (!message) return this.props.children;
    const remedy = "Reload it. If Harrow was just upgraded, that brings the new dashboard.";
    return <ProblemAlert title="This page could not be shown" problem={{ code: "", message, remedy }} />;
  }
}
