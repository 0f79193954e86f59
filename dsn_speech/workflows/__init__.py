"""What each command and public function does, with typed results."""
