"""The agent that takes up what an audit left unknown and answers questions, and the checks on what it claims."""
