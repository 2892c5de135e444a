class AgentError(Exception):
    """Something that the user must put right. The message is one line that names the cause."""
