@exit /b 1
